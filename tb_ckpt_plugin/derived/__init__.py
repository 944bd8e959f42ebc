"""Checkpoints made lazily from others: a scope, dequantised weights, a merged adapter."""
