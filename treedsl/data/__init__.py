"""From arrays, lists and frames to typed columns and targets."""
