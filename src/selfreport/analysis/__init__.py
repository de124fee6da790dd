"""Probes, intervals and other statistics: arrays in, numbers out. No input or output."""
