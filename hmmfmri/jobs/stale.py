"""Which earlier results have to go, so that none passes for the present command's."""

from hmmfmri.files import write_text
from hmmfmri.jobs import outputs
from hmmfmri.jobs.command import Command
from hmmfmri.jobs.ledger import Ledger
from hmmfmri.jobs.stamps import digest


def retire_unwanted(command: Command) -> None:
    """Remove group results that the settings no longer ask for, such as an earlier prediction.

    Other models and numbers of states stay until the cohort changes: their fits took long, and
    nothing reads them.
    """
    if command.settings.level == "participant":
        return
    wanted = set(command.targets())
    in_use = {None, *(fit.name for fit in command.fits)}
    Ledger(command.settings.output).retire(
        lambda output: (
            output not in wanted
            and outputs.fit_of(output) in in_use
            and not outputs.is_participant_level(output)
        )
    )


def retire_previous_cohort(command: Command) -> None:
    """Once a different cohort is assembled, remove all that came from the one before."""
    runs = [(run.key, run.clean_stamp) for run in command.manifest.runs]
    identity = digest([runs, command.params("clean", "assemble")])
    record = command.settings.output / outputs.PRIVATE / "cohort"
    if record.exists() and record.read_text(encoding="utf-8") == identity:
        return
    Ledger(command.settings.output).retire(
        lambda output: output != outputs.COHORT and not outputs.is_participant_level(output)
    )
    write_text(record, identity)
