"""Models behind an OpenAI-compatible API. Free of torch."""
