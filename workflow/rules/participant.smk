# Source files enter through `params`, as stamps. As `input`, one dangling link or one brace in a
# path would stop every job.


rule parcellate:
    output:
        outputs.PARCELLATED,
    log:
        "logs/parcellate/{key}.log",
    group:
        "images"
    params:
        command.params("parcellate"),
        source=lambda wildcards: command.runs[wildcards.key].image_stamp,
    resources:
        **resources.for_image(command),
    shell:
        STEP + "extract.parcellate_run {wildcards.key:q}"


for batch, keys in command.batches.items():

    rule:
        name:
            f"clean_{batch}"
        input:
            command.parcellated(keys),
        output:
            command.cleaned(keys),
        log:
            f"logs/clean/{keys[0]}.log",
        params:
            command.params("clean"),
            batch=batch,
        resources:
            **resources.for_batch(command, keys),
        shell:
            STEP + "extract.clean_run {params.batch}"
