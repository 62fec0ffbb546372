"""How far a model's states can be trusted."""
