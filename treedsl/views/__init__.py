"""Ways to look at models."""
