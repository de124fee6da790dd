"""The run folder, and the resumable units of work that fill it."""
