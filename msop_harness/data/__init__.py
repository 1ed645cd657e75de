"""Turn files into samples. Private."""
