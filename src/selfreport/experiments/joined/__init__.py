"""The experiments that put one study's question to another's tools."""
