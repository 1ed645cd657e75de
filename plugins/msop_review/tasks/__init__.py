"""Review the labels of a task, and export the task with its corrections."""
