"""Splits, leaves and trees as immutable values, and prediction with them."""
