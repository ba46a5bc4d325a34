"""PyTorch plumbing shared by synthesis and evaluation."""
