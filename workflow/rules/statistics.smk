# Group tests, prediction, and the controls that new subjects are placed among.


rule compare:
    input:
        command.of_each_fit(outputs.DECODED, outputs.CHECKS),
    output:
        outputs.DESIGN,
    log:
        "logs/compare.log",
    params:
        command.params("compare"),
    resources:
        **resources.for_cohort(command, "light"),
    shell:
        STEP + "compare.compare"


rule fold:
    input:
        outputs.COHORT,
    output:
        outputs.FOLD,
    log:
        "logs/fold/model-{model}_k-{k}_fold-{fold}.log",
    params:
        lambda wildcards: command.model_params(wildcards.model, "fold", "fit"),
    threads: resources.threads(command)
    resources:
        **resources.for_cohort(command, "heavy"),
    shell:
        STEP + "predict.predict_fold {wildcards.model} {wildcards.k} {wildcards.fold}"


rule predict:
    input:
        command.folds(),
        outputs.DECODED,
    output:
        outputs.PREDICTION,
    log:
        "logs/predict/model-{model}_k-{k}.log",
    params:
        command.params("compare"),
    resources:
        **resources.for_cohort(command, "light"),
    shell:
        STEP + "predict.predict {wildcards.model} {wildcards.k}"


rule reference:
    input:
        outputs.DECODED,
        [outputs.PREDICTION] if command.settings.predict else [],
    output:
        outputs.REFERENCE,
    log:
        "logs/reference/model-{model}_k-{k}.log",
    params:
        command.params("compare"),
    resources:
        **resources.for_cohort(command, "light"),
    shell:
        STEP + "place.reference {wildcards.model} {wildcards.k}"


rule place:
    input:
        outputs.DECODED,
    output:
        outputs.PLACEMENT,
    log:
        "logs/place/model-{model}_k-{k}.log",
    params:
        command.params("place"),
    resources:
        **resources.for_cohort(command, "light"),
    shell:
        STEP + "place.place {wildcards.model} {wildcards.k}"
