"""Read pictures and the pages of documents, and prepare them for a model."""
