"""A score and written feedback for one output."""
