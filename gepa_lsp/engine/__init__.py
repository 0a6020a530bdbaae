"""GEPA itself: no files, no network, no LSP."""
