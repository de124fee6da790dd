"""How the answers to claims, and the probes of them, move over a conversation."""
