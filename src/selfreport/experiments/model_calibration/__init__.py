"""Beliefs and denials planted in a real pretrained model, and how often the belief study finds them."""
