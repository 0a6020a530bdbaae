"""`optimize()`: the search as a Python function, named as in the `gepa` library."""
