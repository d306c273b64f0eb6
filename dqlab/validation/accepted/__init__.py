"""The rules that a DataQuality has accepted or rejected, and its checks of new batches."""
