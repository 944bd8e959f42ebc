"""What the values say. Knows no format and no logdir."""
