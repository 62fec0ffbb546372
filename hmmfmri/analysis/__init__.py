"""What decoded states say: metrics, tests, diagnostics and prediction."""
