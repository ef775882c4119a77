"""The grower, and the folds that are built on it."""
