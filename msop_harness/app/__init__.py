"""The page `report.html`, with its samples and pictures."""
