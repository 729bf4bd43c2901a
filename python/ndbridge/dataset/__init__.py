"""Many files: manifests, commits, and reading and writing rows."""
