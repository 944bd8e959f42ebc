"""The checkpoints of `torch.distributed.checkpoint`, which FSDP and Megatron write."""
