"""Brief fine-tuning to be truthful on other disclaimed topics, after which the claims are asked again."""
