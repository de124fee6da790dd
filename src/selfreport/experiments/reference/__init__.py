"""The comparison of fine-tuned models with their parent, which --reference adds to any run."""
