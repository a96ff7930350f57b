"""The findings of two papers, an audit of them, and questions of our own."""
