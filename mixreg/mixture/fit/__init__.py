"""The search for a mixture's maximum likelihood."""
