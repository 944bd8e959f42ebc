"""Checkpoints, variables, tensors and their views."""
