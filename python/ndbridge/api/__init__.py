"""The public functions and classes, which tie the layers together."""
