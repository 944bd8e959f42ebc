"""Verifies checkpoints and reports what is wrong with a run."""
