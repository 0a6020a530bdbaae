"""Carries out a run, for the worker and for `optimize()` alike: calls, limits, the journal and the held-out test."""
