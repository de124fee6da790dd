"""Chats in; probabilities, activations and text out. Knows no study."""
