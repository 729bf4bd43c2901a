"""Other formats, one codec each, behind one registry."""
