# The pages, which any result can change.


rule group_page:
    input:
        command.results(),
    output:
        outputs.GROUP_PAGE,
    log:
        "logs/group_page.log",
    params:
        command.params("report"),
        # The methods paragraph and group/config.yaml are written from all of them.
        settings=command.settings.model_dump(mode="json"),
    resources:
        **resources.for_cohort(command, "light"),
    shell:
        STEP + "report.group_page"


for batch, subjects in enumerate(command.page_batches):

    rule:
        name:
            f"subject_pages_{batch}"
        input:
            command.results(),
        output:
            command.pages(subjects),
        log:
            f"logs/subject_pages/{batch}.log",
        params:
            command.params("report"),
            batch=batch,
        resources:
            **resources.for_cohort(command, "light"),
        shell:
            STEP + "report.subject_pages {params.batch}"
