"""Intervals and tests on arrays of counts."""
