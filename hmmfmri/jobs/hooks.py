"""Where the Snakefile meets a running Snakemake, whoever started it."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from hmmfmri.errors import InputError
from hmmfmri.jobs.changes import find_changes
from hmmfmri.jobs.command import Command
from hmmfmri.jobs.folder import is_writable
from hmmfmri.jobs.graph import Graph
from hmmfmri.jobs.planning import PLAN_KEY, ROOT_KEY, plan_command, settings_from
from hmmfmri.jobs.transaction import plan_folder, transaction


def connect(workflow: Any, config: dict[str, Any]) -> Graph:
    """The Snakefile's plan. Under plain Snakemake it is made here, by only reading OUTPUT."""

    def force(output: str) -> None:
        workflow.dag.forcefiles.add(output)

    if PLAN_KEY in config:  # the command line has planned, and holds the locks
        graph = Graph(Command.read(Path(config[PLAN_KEY])), config[ROOT_KEY], force)
    else:
        settings = settings_from(config)
        root = os.path.expanduser(config["output"])  # noqa: PTH111 - rules keep the spelling
        if {"{", "}"} & set(root):
            raise InputError(
                f"Snakemake takes the braces in {root} for wildcards. Rename that folder, or use "
                "`hmmfmri run`."
            )
        if workflow.is_main_process:
            graph = Graph(plan_command(settings), root, force)
            graph.command = replace(
                graph.command, to_do=frozenset(find_changes(graph.command).to_do)
            )
        else:
            graph = Graph(Command.read(plan_folder(settings)), root, force)
    if workflow.is_main_process:
        graph.mark_batches()
        _guard(workflow, graph, is_planned=PLAN_KEY in config)
    return graph


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _guard(workflow: Any, graph: Graph, is_planned: bool) -> None:
    """Run the jobs inside a transaction. Handlers would not do: a module's are never called."""
    execute = workflow.execute

    def guarded(**options: Any) -> Any:
        asked, command = workflow.dag_settings, graph.command
        for name in ("targets", "forcerun"):
            setattr(asked, name, {_as_rules_spell(graph, each) for each in getattr(asked, name)})
        if is_planned or not (command.to_do or is_writable(command.settings.output)):
            return execute(**options)
        if options["executor_plugin"].common_settings.dryrun_exec:
            if notice := find_changes(command).notice:
                _say(notice)
            return execute(**options)
        with transaction(command, _say, map(Path, workflow.configfiles)) as begun:
            graph.command = begun.command
            return execute(**options)

    workflow.execute = guarded


def _as_rules_spell(graph: Graph, target: str) -> str:
    """A result can be named in full, from the working folder, or from OUTPUT."""
    output, known = graph.command.settings.output.resolve(), graph.targets()
    spellings = graph.path(os.path.relpath(Path(target).resolve(), output)), graph.path(target)
    return next((each for each in spellings if each in known), target)
