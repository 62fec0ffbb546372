# From cleaned runs to decoded states. Nothing that fits a model here sees the groups.


rule assemble:
    input:
        command.cleaned(list(command.runs)),
    output:
        outputs.COHORT,
    log:
        "logs/assemble.log",
    params:
        command.params("assemble"),
    resources:
        **resources.for_assembly(command),
    shell:
        STEP + "assemble.assemble"


rule fit:
    input:
        outputs.COHORT,
    output:
        outputs.MODEL,
    log:
        "logs/fit/model-{model}_k-{k}.log",
    params:
        lambda wildcards: command.model_params(wildcards.model, "fit"),
    threads: resources.threads(command)
    resources:
        **resources.for_cohort(command, "heavy"),
    shell:
        STEP + "fit.fit {wildcards.model} {wildcards.k}"


rule decode:
    input:
        outputs.MODEL,
    output:
        outputs.DECODED,
    log:
        "logs/decode/model-{model}_k-{k}.log",
    params:
        command.params("decode"),
    threads: resources.threads(command)
    resources:
        **resources.for_cohort(command, "heavy"),
    shell:
        STEP + "decode.decode {wildcards.model} {wildcards.k}"


rule diagnose:
    input:
        outputs.MODEL,
    output:
        outputs.CHECKS,
    log:
        "logs/diagnose/model-{model}_k-{k}.log",
    params:
        command.params("diagnose"),
    threads: resources.threads(command)
    resources:
        **resources.for_cohort(command, "heavy"),
    shell:
        STEP + "diagnose.diagnose {wildcards.model} {wildcards.k}"


rule judge:
    input:
        outputs.DECODED,
        outputs.CHECKS,
    output:
        outputs.DIAGNOSTICS,
    log:
        "logs/judge/model-{model}_k-{k}.log",
    params:
        command.params("judge"),
    resources:
        **resources.for_cohort(command, "light"),
    shell:
        STEP + "judge.judge {wildcards.model} {wildcards.k}"


rule select:
    input:
        command.of_each_fit(outputs.CHECKS, outputs.DIAGNOSTICS),
    output:
        outputs.SELECTION,
    log:
        "logs/select.log",
    params:
        command.params("select"),
    resources:
        **resources.for_cohort(command, "light"),
    shell:
        STEP + "select.select"
