"""Questions about a whole run: what it will draw, and where a document is in it."""
