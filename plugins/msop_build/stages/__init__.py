"""The stages that turn an unlabelled image into a sample, and what they share."""
