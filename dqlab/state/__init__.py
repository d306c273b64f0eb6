"""What a DataQuality knows: its options, windows and kept rows, and its saved format."""
