"""Conversations and their judges, which several studies use."""
