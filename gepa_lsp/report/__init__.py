"""The picture of a run: one HTML page that needs no network."""
