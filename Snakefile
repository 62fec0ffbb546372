"""From BIDS fMRI to brain states. `hmmfmri run` starts this; so does, in a clone,

    snakemake --profile workflow/profiles/default --configfile config/config.yaml

Each rule is made from its step's record in hmmfmri/rules.py, and calls hmmfmri.steps.<rule>.
"""

from snakemake.utils import min_version

from hmmfmri.jobs.hooks import connect

min_version("9.15")

graph = connect(workflow, config)


wildcard_constraints:
    **graph.constraints(),


rule all:
    input:
        graph.targets(),
    localrule: True


for step in graph.command.steps:

    rule:
        name:
            step.name
        input:
            graph.inputs(step),
        output:
            **graph.outputs(step),
        log:
            graph.log(step),
        params:
            job=graph.arguments(step),
        group:
            step.group
        threads: graph.threads(step)
        resources:
            **graph.resources(step),
        shell:
            "{params.job:q} >{log:q} 2>&1"
