"""Group the wrong values of answers by field, and by what they have in common."""
