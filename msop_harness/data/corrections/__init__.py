"""The decisions of a review, and how they change a task's samples."""
