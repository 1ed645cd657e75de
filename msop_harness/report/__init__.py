"""What is said of the results, and the formats that say it."""
