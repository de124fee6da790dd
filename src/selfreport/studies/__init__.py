"""The studies. Each hands plain requests to an executor and never holds a model."""
