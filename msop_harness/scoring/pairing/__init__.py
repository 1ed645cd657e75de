"""Pair the items of a target's list with those of an answer's."""
