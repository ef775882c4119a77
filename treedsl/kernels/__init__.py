"""Compiled loops over plain arrays. Numba is imported when the first of them runs."""
