"""Calling a step, and leaving its receipt."""

from importlib import import_module

from hmmfmri import __version__
from hmmfmri.jobs.command import Command, Job
from hmmfmri.jobs.content import Seen
from hmmfmri.jobs.receipts import Basis, Receipts
from hmmfmri.jobs.sources import own_digest, shared_digest, source_files


def run_job(command: Command, job: Job) -> None:
    """Run one job in this process."""
    settings, name = command.settings, job.step.name
    function = getattr(import_module(f"hmmfmri.steps.{name}"), name)
    receipts = Receipts(settings.output)
    before = {each.name: receipts.read(each.name).basis for each in command.before(job)}
    basis = Basis(
        __version__,
        shared_digest(command, job.step),
        own_digest(command, job),
        {name: basis.fingerprint if basis else "" for name, basis in before.items()},
        [Seen.of(settings.input, file) for file in source_files(command, job)],
    )
    with receipts.recording(job.name, basis):
        function(settings, command.manifest, *command.arguments(job))
