"""Orbax and T5X: a folder of zarr arrays, and a file that describes their tree."""
