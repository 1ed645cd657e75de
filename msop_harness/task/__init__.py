"""Task files, and the samples that they select. Private."""
