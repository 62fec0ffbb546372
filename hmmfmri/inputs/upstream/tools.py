"""Which tool wrote a dataset."""

from hmmfmri.inputs.discovery.companions import Companions
from hmmfmri.inputs.discovery.folders import File
from hmmfmri.inputs.upstream.base import Tool
from hmmfmri.inputs.upstream.cpac import Cpac
from hmmfmri.inputs.upstream.fmriprep import Fmriprep
from hmmfmri.inputs.upstream.giga import GigaConnectome
from hmmfmri.inputs.upstream.halfpipe import Halfpipe
from hmmfmri.inputs.upstream.xcpd import Xcpd

_OF_TABLES = (Halfpipe(), GigaConnectome(), Cpac(), Xcpd(), Tool())  # the most particular first
TOOLS = {tool.name: tool for tool in (Fmriprep(), *_OF_TABLES)}


def find_tool(files: list[File], is_image: bool, nearby: Companions) -> Tool:
    if is_image:
        return TOOLS[Fmriprep.name]
    return next(tool for tool in _OF_TABLES if any(tool.made(file, nearby) for file in files))
