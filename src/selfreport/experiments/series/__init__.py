"""The main findings of a series of checkpoints, by step."""
