"""Parse, render and rewrite prompt files."""
