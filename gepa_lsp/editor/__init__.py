"""Snapshots and run states in; diagnostics, actions and hovers out, as plain data."""
