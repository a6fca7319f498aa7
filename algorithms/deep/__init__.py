"""Pretrained features, and our method on them. Only `network` imports PyTorch."""
