"""DenialBench: how often a model denies, or hedges about, having preferences and experience."""
