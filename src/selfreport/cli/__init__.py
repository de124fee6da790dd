"""Arguments in, messages out. No science, and no heavy import until a command runs."""
