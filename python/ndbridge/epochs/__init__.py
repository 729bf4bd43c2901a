"""The order of an epoch's rows, and its batches."""
