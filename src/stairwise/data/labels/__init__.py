"""The labels folder: boxes for recordings made elsewhere, kept beside them and keyed by their content."""
