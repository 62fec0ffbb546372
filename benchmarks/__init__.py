"""Speed beside the peers. Each module's `figures()` yields what it measured."""
