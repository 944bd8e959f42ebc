"""The plugin that TensorBoard loads, and its routes."""
