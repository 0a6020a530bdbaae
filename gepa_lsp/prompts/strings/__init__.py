"""String literals in Python, JavaScript and TypeScript: finding one, reading it and writing it again."""
