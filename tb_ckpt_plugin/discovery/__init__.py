"""From a logdir to runs, series and checkpoints with their steps."""
