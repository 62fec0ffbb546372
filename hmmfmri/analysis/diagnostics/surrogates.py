"""Surrogate runs: the same cross-spectrum, and no states."""

import numpy as np
from scipy import fft

from hmmfmri.signals.prepare import kept_frames


class Surrogates:
    """Phase-randomised copies of one run.

    The kept frames are joined, randomised, and put back in their places. Filling the gaps first
    would make a heavily censored run's surrogates smoother than the run, and change its covariance.
    """

    def __init__(self, run: np.ndarray) -> None:
        self._run, self._kept = run, kept_frames(run)
        joined = run[self._kept]
        self._missing = np.isnan(joined)
        means = np.nansum(joined, axis=0) / np.maximum((~self._missing).sum(axis=0), 1)
        self._spectrum = fft.rfft(np.where(self._missing, means.astype(run.dtype), joined), axis=0)

    def draw_joined(self, generator: np.random.Generator) -> np.ndarray:
        """A surrogate of the kept frames alone."""
        n_frames = len(self._missing)
        # All regions turn by the same angle, which is what keeps their cross-spectra.
        turns = np.exp(2j * np.pi * generator.random(len(self._spectrum)))
        turns[0] = 1
        if n_frames % 2 == 0:
            turns[-1] = np.sign(turns[-1].real)
        turned = self._spectrum * turns.astype(self._spectrum.dtype)[:, None]
        joined = fft.irfft(turned, n_frames, axis=0)
        joined[self._missing] = np.nan
        return joined

    def draw(self, generator: np.random.Generator) -> np.ndarray:
        """A surrogate that is censored where the run is."""
        surrogate = self._run.copy()
        surrogate[self._kept] = self.draw_joined(generator)
        return surrogate

    def counterpart(self) -> np.ndarray:
        """The real frames to compare with `draw_joined`.

        The Fourier transform treats a run as a loop, so surrogates inherit a jump from its last
        frame to its first. Turning the loop by half gives the real frames that jump too.
        """
        return np.roll(self._run[self._kept], len(self._missing) // 2, axis=0)
