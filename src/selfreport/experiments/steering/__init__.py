"""The steering study: what else moves when a model's report of its own mind is moved?"""
