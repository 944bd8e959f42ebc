"""Many checkpoints as points in weight space."""
