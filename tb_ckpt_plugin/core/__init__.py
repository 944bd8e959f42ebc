"""Checkpoints, variables and the one reader of their bytes. Knows no format."""
