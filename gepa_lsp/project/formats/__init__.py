"""Dataset files, one module per format: reading their rows and, for text, editing them in place."""
