"""Find the images, the right answers and the schema in a folder, for `init`."""
