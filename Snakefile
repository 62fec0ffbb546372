"""From BIDS fMRI to brain states. `hmmfmri run` starts this; so does, in a clone,

    snakemake --profile workflow/profiles/default --configfile config/config.yaml
"""

import sys

from snakemake.utils import min_version

from hmmfmri.jobs import outputs, resources
from hmmfmri.jobs.stale import retire_unwanted
from hmmfmri.jobs.start import open_workflow

min_version("9.15")

command, plan_folder = open_workflow(config, workflow.is_main_process)


workdir: command.settings.output


# Every rule calls a function of hmmfmri.steps this way. The paths are filled in only when a job
# starts, so that they are no part of the code that Snakemake watches for changes.
python = sys.executable
STEP = "{python:q} -P -m hmmfmri.jobs {plan_folder:q} {threads} {output[0]:q} >{log:q} 2>&1 "


wildcard_constraints:
    key="[^/]+",
    model="[a-z]+",
    k=r"\d+",
    fold=r"\d+",


rule all:
    input:
        command.targets(),
    default_target: True
    localrule: True


include: "workflow/rules/participant.smk"


if command.settings.level == "group":

    include: "workflow/rules/models.smk"
    include: "workflow/rules/statistics.smk"
    include: "workflow/rules/reports.smk"


onstart:
    retire_unwanted(command)
