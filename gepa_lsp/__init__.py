"""Prompt optimization as an editor feature."""
