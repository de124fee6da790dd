"""What an experiment is, and the one way to run one. It knows none by name."""
