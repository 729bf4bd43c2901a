"""A dataset's versions: manifests, the log, filters, operations and commits."""
