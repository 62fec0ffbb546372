"""Whether the demo's recovery holds for cohorts drawn with other seeds."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from hmmfmri.simulate.cohort import simulate_demo
from hmmfmri.simulate.design import ATLAS_FILE, PLANTED_RATIO, STATES
from testbed.commands import GROUPS, demo_recovery, hmmfmri
from validation import Figure

SEEDS = range(5)  # the demo's own is 0


def figures() -> Iterator[Figure]:
    found: dict[str, list] = {"gaussian": [], "cpd": [], "ica": []}
    without: dict[str, list] = {"cpd": [], "ica": []}
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch)
            source = output / "sourcedata"
            simulate_demo(source, seed)
            options = ["--states", len(STATES), *GROUPS, "--covariates", "age", "sex"]
            hmmfmri("run", source, output, "--atlas", source / ATLAS_FILE, *options)
            plain = output / "plain"
            options += ["--model", "cpd", "ica", "--setup", "plain"]
            hmmfmri("run", source, plain, "--atlas", source / ATLAS_FILE, *options)
            (plain / "sourcedata").symlink_to(source)
            for model, shares in without.items():
                shares.append(demo_recovery(plain, f"model-{model}_k-{len(STATES)}")[0])
            for model, results in found.items():
                results.append(demo_recovery(output, f"model-{model}_k-{len(STATES)}"))
    for model, results in found.items():
        accuracy = min(share for share, _ in results)
        ratios = [test["effect"] for _, test in results]
        hits = sum(test["p_study"] < 0.05 for _, test in results)
        name = f"{model}: frames in their true state, worst of {len(SEEDS)} cohorts"
        yield Figure(name, f"{accuracy:.3f}", "> 0.8", accuracy > 0.8)
        name = f"{model}: dwell-time ratio ({PLANTED_RATIO:g} planted)"
        yield Figure(name, f"{min(ratios):.2f} to {max(ratios):.2f}")
        name = f"{model}: cohorts where it has p_study < 0.05"
        yield Figure(name, f"{hits} of {len(SEEDS)}", "all", hits == len(SEEDS))
    for model, shares in without.items():
        name = f"{model} with --setup plain: frames in their true state, best cohort"
        yield Figure(name, f"{max(shares):.3f}", "< 0.8", max(shares) < 0.8)
