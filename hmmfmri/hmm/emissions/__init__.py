"""Emissions, which turn frames into a table of log-likelihoods."""
