"""Decide whether two values are the same, under the rules that a task or a sample gives."""
