"""Read an answer and score it. Private."""
