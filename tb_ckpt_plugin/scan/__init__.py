"""Runs measures over whole tensors, block by block, in bounded memory."""
