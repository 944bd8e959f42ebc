"""Follows every variable through a series of checkpoints."""
