"""Answers that have been paid for, and the keys under which they are kept."""
