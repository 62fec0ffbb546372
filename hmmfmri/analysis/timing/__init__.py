"""Whether states keep time with a task, or with other subjects."""
