"""Hidden Markov models: inference, EM, the start search and the estimators."""
