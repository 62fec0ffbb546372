"""From settings to a command's plan, with every error that can be known by then. Writes nothing."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hmmfmri import rules
from hmmfmri.config import Settings, validate
from hmmfmri.jobs import sources
from hmmfmri.jobs.command import Command
from hmmfmri.jobs.content import digest
from hmmfmri.jobs.folder import check_output
from hmmfmri.rules import Source, Step

# In Snakemake's config, when the command line has done the planning.
PLAN_KEY, ROOT_KEY = "plan_folder", "root"


def settings_from(values: dict[str, Any]) -> Settings:
    """The settings that were given, and for `apply` those of the saved model."""
    if not values.get("model_dir"):
        return validate(values)

    from hmmfmri.group.trained import Trained

    given = {name: value for name, value in values.items() if value is not None}
    return Trained.of(validate(given)).settings(given)


def plan_command(settings: Settings) -> Command:
    """Scan the input once, and choose the steps."""
    from hmmfmri.inputs.scan import scan

    check_output(settings)
    manifest = scan(settings)
    command = _adding(
        Command(settings, manifest, []), rules.PARTICIPANT, sources.participant_sources(manifest)
    )
    if settings.level == "participant":
        return command

    from hmmfmri.group.subjects import check_design

    check_design(settings, manifest)
    command = _adding(command, (), sources.group_sources(settings, manifest))
    return _applying(command) if settings.model_dir else _training(command)


def _adding(command: Command, steps: Sequence[Step], values: dict[Source, Any]) -> Command:
    names = dict.fromkeys([*command.step_names, *(step.name for step in steps)])
    digests = {source.name: digest(value) for source, value in values.items()}
    return replace(command, step_names=list(names), sources=command.sources | digests)


def _without(steps: tuple[Step, ...], *left_out: Step) -> list[Step]:
    return [step for step in steps if step not in left_out]


def _training(command: Command) -> Command:
    from hmmfmri.analysis.prediction.folds import N_FOLDS
    from hmmfmri.group.training import wanted_fits

    settings = command.settings
    predicting = rules.TANGENT, rules.FOLD, rules.PREDICT
    steps = rules.RUN if settings.predict else _without(rules.RUN, *predicting)
    fits = wanted_fits(settings, command.manifest)
    return replace(_adding(command, steps, {}), fits=fits, n_folds=N_FOLDS)


def _applying(command: Command) -> Command:
    from hmmfmri.group.trained import Trained

    settings, manifest = command.settings, command.manifest
    trained = Trained.of(settings)
    trained.check_data(settings, manifest)
    not_placed = trained.why_not_placed(settings, manifest)
    steps = _without(rules.APPLY, rules.APPLY_PLACE) if not_placed else rules.APPLY
    notes = filter(None, [trained.unused_settings(settings), not_placed])
    manifest = replace(manifest, notes=[*manifest.notes, *notes])
    command = _adding(command, steps, sources.saved_sources(trained.folder))
    return replace(command, manifest=manifest, fits=[trained.fit])
