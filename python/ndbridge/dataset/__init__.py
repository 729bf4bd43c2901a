"""Many files: manifests, commits, stores, and reading and writing rows."""
