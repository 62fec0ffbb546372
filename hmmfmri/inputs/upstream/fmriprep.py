"""fMRIPrep and NiBabies: preprocessed images, with every frame and a table of confounds."""

from hmmfmri.inputs.discovery.companions import Companions, Sidecar
from hmmfmri.inputs.discovery.folders import File
from hmmfmri.inputs.images.atlas import is_cifti
from hmmfmri.inputs.upstream.base import Facts, Tool


def is_preprocessed(file: File) -> bool:
    if file.suffix != "bold" or file.entities.get("part", "mag") != "mag":
        return False
    if file.extension == ".dtseries.nii":
        return file.entities.get("desc", "preproc") == "preproc"
    return file.extension in (".nii.gz", ".nii") and file.entities.get("desc") == "preproc"


class Fmriprep(Tool):
    name = "fMRIPrep"

    def facts(self, file: File, nearby: Companions, sidecar: Sidecar) -> Facts:
        mask = None if is_cifti(file.name) else nearby.mask(file)
        return {"confounds": nearby.confounds(file, is_own=True), "mask": mask}
