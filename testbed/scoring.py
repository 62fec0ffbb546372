"""Comparing a fitted model with a simulation's truth, once their states are matched."""

import numpy as np

from hmmfmri.hmm.agreement import agreement


def with_truth(estimator, simulation):
    """The oracle: an estimator that holds the true parameters."""
    vars(estimator).update(simulation.truth)
    return estimator


def match(model, simulation):
    """The share of frames decoded rightly, and the model's state for each true one."""
    one_hot = np.eye(model.n_states)
    truth, decoded = (
        np.concatenate(simulation.paths),
        np.concatenate(model.predict(simulation.runs)),
    )
    result = agreement(one_hot[truth], one_hot[decoded])
    return result.overall, result.order


def relative_errors(model, simulation):
    """Relative Frobenius errors of the transition and the emission matrices."""
    order = match(model, simulation)[1]
    fitted = model.transmat_[order][:, order], model.emissionprob_[:, order]
    truth = simulation.truth["transmat_"], simulation.truth["emissionprob_"]
    return [np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(fitted, truth, strict=True)]


def total_variation(model, simulation):
    """The mean total variation between fitted and true rows of the transition matrix."""
    order = match(model, simulation)[1]
    return (
        np.abs(model.transmat_[order][:, order] - simulation.truth["transmat_"]).sum(1).mean() / 2
    )


def em_from_truth(estimator, simulation):
    """The best that maximum likelihood can do: plain EM, started at the true parameters."""
    from hmmfmri.hmm.blocks import pack
    from hmmfmri.hmm.estimators.cpd import Categorical
    from hmmfmri.hmm.fitting.em import Ascent, Model

    model = with_truth(estimator, simulation)
    problem = model._problem(pack(simulation.runs, model._encode))
    start = Model(Categorical.of(model.emissionprob_, problem.pooled.pool), model._chain())
    emission, chain = Ascent(problem, start).run(model.tol).model
    model._keep_emission(emission)
    model._keep_chain(chain)
    return model


def amari_error(model, simulation):
    """How far each state's unmixing is from undoing the true mixing (0 to 1); the worst state's."""
    order = match(model, simulation)[1]
    product = np.abs(model.unmixing_[order] @ np.linalg.inv(simulation.truth["unmixing_"]))
    size = product.shape[1]
    leaks = sum((product.sum(axis) / product.max(axis) - 1).sum(axis=1) for axis in (1, 2))
    return leaks.max() / (2 * size * (size - 1))
