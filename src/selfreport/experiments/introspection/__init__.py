"""Concept injection: can a model say where, and what, something was put into its activations?"""
