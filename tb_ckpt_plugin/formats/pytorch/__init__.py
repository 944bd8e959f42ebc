"""The files of `torch.save`, read without PyTorch and without running their pickles."""
