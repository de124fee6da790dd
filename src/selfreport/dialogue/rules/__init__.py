"""The built-in judge: rules over English text. It needs no model, and holds no fitted weights."""
