"""Click-through-rate prediction."""
