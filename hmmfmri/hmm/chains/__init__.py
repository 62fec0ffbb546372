"""Chains, which turn a table of log-likelihoods into states."""
