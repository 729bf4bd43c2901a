"""The data model in memory: columns, their types, and what can be done to them."""
