"""Spark: its schemas, Arrow to and from nodes, and the engines."""
