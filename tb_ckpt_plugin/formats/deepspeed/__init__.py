"""DeepSpeed's checkpoints, in which ZeRO spreads flat runs of values over the ranks."""
