"""Reads the rows of a version, or chosen rows of several."""
