"""Figures, intervals, comparisons, thresholds and the gate, from records alone. It has numbers, and no wording."""
