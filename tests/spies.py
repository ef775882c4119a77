"""Predictors that remember what they were asked."""

import numpy as np


class Spy:
    """Wraps a function of a 2-D array, or of a dict or frame of columns."""

    def __init__(self, function):
        self.function, self.batches = function, []

    def __call__(self, X):
        self.batches.append(X)
        return self.function(X)

    def column(self, key):
        parts = (X[:, key] if isinstance(X, np.ndarray) else X[key] for X in self.batches)
        return np.concatenate(list(parts))

    @property
    def count(self):
        return sum(map(len, self.batches))

    @property
    def distinct(self):
        return {row.tobytes() for X in self.batches for row in X}
