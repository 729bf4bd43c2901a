"""Summaries, previews and plots, for a notebook or a terminal."""
