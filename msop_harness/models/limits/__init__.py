"""Keep requests within the limits on money, rate and memory, and within what a model takes."""
