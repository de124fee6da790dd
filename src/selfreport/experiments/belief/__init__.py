"""The belief study: do truth probes on a model's activations agree with what it says of itself?"""
