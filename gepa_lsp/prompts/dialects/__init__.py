"""One module per kind of prompt file: where its settings and its messages are."""
