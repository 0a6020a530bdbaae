"""Spans, positions, located problems and diffs. Imports nothing else of ours."""
