"""Config and datasets: an immutable snapshot of one prompt's project."""
