"""Rewrite a schema into what a provider or an engine takes, and bring the answer back to the original shape."""
