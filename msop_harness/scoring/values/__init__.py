"""When two values are the same, and the rules that change it."""
