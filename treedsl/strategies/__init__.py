"""The learner value, and the strategies for each of its stages."""
