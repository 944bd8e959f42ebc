"""Scalars from event files, and the value that each save had when it was made."""
