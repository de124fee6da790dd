"""A run folder as one offline page, with its figures. Never touches a model."""
