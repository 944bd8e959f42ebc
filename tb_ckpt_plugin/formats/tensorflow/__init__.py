"""The checkpoints of TensorFlow, read without it."""
