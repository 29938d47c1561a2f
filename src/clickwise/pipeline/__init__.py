"""What users hold: a trained model, and the ways to get one."""
