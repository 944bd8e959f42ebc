"""Pairs the variables of two checkpoints and measures their differences."""
