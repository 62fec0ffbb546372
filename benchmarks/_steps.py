"""The pipeline's steps in one process, without Snakemake, and the seconds that each takes."""

from collections import Counter
from time import perf_counter

from hmmfmri.cli.options import parse


def run_steps(*arguments):
    from hmmfmri.inputs import scan as plan
    from hmmfmri.steps import (
        assemble,
        compare,
        decode,
        diagnose,
        extract,
        fit,
        judge,
        place,
        report,
        select,
    )

    settings, seconds = parse(list(map(str, arguments))).settings, Counter()

    def timed(name, step, *items):
        start = perf_counter()
        result = step(settings, *items)
        seconds[name] += perf_counter() - start
        return result

    manifest = timed("plan", plan.plan)
    for run in manifest.runs:
        if run.is_image:
            timed("parcellate", extract.parcellate_run, manifest, run)
        timed("clean", extract.clean_run, manifest, run)
    timed("assemble", assemble.assemble, manifest)
    fits = fit.fits(settings, manifest)
    for each in fits:
        for step in (fit.fit, decode.decode, diagnose.diagnose, judge.judge):
            timed(f"{step.__name__} {each.model}", step, manifest, each)
        timed("tests", place.reference, manifest, each)
    timed("tests", select.select, manifest, fits)
    timed("tests", compare.compare, manifest, fits)
    timed("group page", report.group_page, manifest, fits)
    subjects = sorted({run.participant_id for run in manifest.runs})
    timed("subject pages", report.subject_pages, manifest, fits, subjects)
    return seconds
