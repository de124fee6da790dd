"""One folder an experiment, found by its experiment.py. Each uses only what `selfreport` offers to all."""
