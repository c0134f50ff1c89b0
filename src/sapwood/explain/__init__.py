"""Fitted trees as people read them: text, pictures and tables."""
