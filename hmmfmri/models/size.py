"""Refusing a model that its data cannot carry, or that the machine cannot hold."""

import os
import resource
from collections.abc import Mapping

from hmmfmri.errors import InputError
from hmmfmri.models.forms import Form

MIN_FRAMES_PER_STATE = 10
# The search holds at least this many fits, each with about this many square tables a state.
_FITS_AT_ONCE, _TABLES = 8, 5


def _width(form: Form, n_regions: int) -> int:
    """How many values of a frame and its past a state relates, where the user has set that."""
    channels = {None: form.size or 1, "none": n_regions}.get(form.components, form.components)  # type: ignore[arg-type]
    return min(int(channels or 1), n_regions) * (1 + form.options.get("lags", 0))


def _memory() -> int:
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return physical if limit < 0 else min(limit, physical)


def check_memory(name: str, k: int, forms: Mapping[str, Form], n_regions: int) -> None:
    width = max(_width(form, n_regions) for form in forms.values())
    needed = 8 * k * (_FITS_AT_ONCE * _TABLES * width**2 + n_regions**2)
    if needed > _memory():
        raise InputError(
            f"{name} with {k} states and {n_regions:,} regions needs over {needed / 1e9:,.0f} GB "
            f"here, and there are {_memory() / 1e9:,.0f}. Lower --states, --components or --lags."
        )


def check_frames(name: str, k: int, forms: Mapping[str, Form], n_regions: int, frames: int) -> None:
    """A state needs more frames than it relates values, or than it has bins."""
    is_set = [form for form in forms.values() if form.components or form.options.get("lags", 0) > 1]
    widths = [_width(form, n_regions) for form in is_set]
    bins = [form.options.get("n_bins", 0) for form in forms.values()]
    each = max(MIN_FRAMES_PER_STATE, *widths, *bins)
    if frames < each * k:
        options = (
            "--states"
            if each == MIN_FRAMES_PER_STATE
            else "--states, --components, --lags or --bins"
        )
        raise InputError(
            f"{k} states are more than the data can carry in {name}. Its {frames} usable frames "
            f"allow at most {frames // each} states, at {each} frames a state; lower {options}, "
            "or add runs"
        )
