"""Byte layouts that several formats store their tensors in."""
