"""Compares data, checks the round trip, and shows what it finds."""
