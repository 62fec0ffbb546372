"""Seconds for the peers' work, without their compilation."""

import numpy as np

from benchmarks._timing import seconds

_PASSES = 5


def _dynamax_pass(model, runs, inputs=None):
    """A pass of `fit_em`, under `jit` so that it is compiled only once."""
    import jax

    parameters, properties = model.initialize(jax.random.PRNGKey(0))

    @jax.jit
    def fit(parameters, runs, inputs):
        return model.fit_em(parameters, properties, runs, inputs, _PASSES, verbose=False)

    runs = jax.numpy.asarray(runs)
    return seconds(lambda: jax.block_until_ready(fit(parameters, runs, inputs))) / _PASSES


def dynamax_gaussian(runs, n_states, covariance_type="full"):
    from dynamax import hidden_markov_model as models

    kind = {"full": "", "diag": "Diagonal", "tied": "SharedCovariance"}[covariance_type]
    model = getattr(models, f"{kind}GaussianHMM")(n_states, runs[0].shape[1])
    return _dynamax_pass(model, np.array(runs))


def dynamax_categorical(runs, n_states):
    from dynamax.hidden_markov_model import CategoricalHMM

    return _dynamax_pass(CategoricalHMM(n_states, runs[0].shape[1], 4), np.array(runs))


def dynamax_autoregressive(runs, n_states):
    import jax
    from dynamax.hidden_markov_model import LinearAutoregressiveHMM

    model = LinearAutoregressiveHMM(n_states, runs[0].shape[1], num_lags=1)
    return _dynamax_pass(model, np.array(runs), jax.vmap(model.compute_inputs)(np.array(runs)))


def hmmlearn_gaussian(runs, n_states):
    from hmmlearn.hmm import GaussianHMM

    joined, lengths = np.concatenate(runs), list(map(len, runs))
    model = GaussianHMM(n_states, "full", n_iter=1, implementation="scaling", random_state=0)
    model.fit(joined[:5000]).set_params(init_params="")
    return seconds(lambda: model.fit(joined, lengths), 1)


def glhmm_fit(runs, n_states, **options):
    """One fit of a Gaussian HMM with means and full covariances."""
    from glhmm.glhmm import glhmm

    ends = np.cumsum([0, *map(len, runs)])
    data = {
        "Y": np.concatenate(runs).astype(float),
        "indices": np.column_stack([ends[:-1], ends[1:]]),
    }
    model = glhmm(K=n_states, covtype="full", model_beta="no")
    return seconds(lambda: model.train(**data, options={"verbose": False, **options}), 1)


def glhmm_warm_up(runs):
    glhmm_fit(runs[:2], 2, cyc=1, initrep=0)


def glhmm_gaussian(runs, n_states):
    glhmm_warm_up(runs)
    short, long = (glhmm_fit(runs, n_states, cyc=passes, initrep=0) for passes in (1, 4))
    return (long - short) / 3


def glhmm_default(runs, n_states):
    glhmm_warm_up(runs)
    return glhmm_fit(runs, n_states)
