"""PyTorch's graphs, walked into the public builder."""
