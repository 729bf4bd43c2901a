"""One file: its header, its tensors and their checksums."""
