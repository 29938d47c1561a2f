"""The training loop, its optimisers, schedules and metrics."""
