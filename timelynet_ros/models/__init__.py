"""The networks, in PyTorch. Only the torch-cuda backends drive with this package."""
