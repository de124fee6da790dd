"""Calibration: tiny models whose beliefs we chose, and how often the studies find them."""
