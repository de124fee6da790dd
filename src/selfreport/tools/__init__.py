"""The commands that are no experiments: a quick look at answers, and judging what exists already."""
