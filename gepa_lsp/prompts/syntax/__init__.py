"""One module per template language: its tags, the variables it reads, and how it renders."""
