"""gepa-lsp beside the `gepa` library and pasted examples, on real models and public data."""
