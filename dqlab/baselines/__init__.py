"""What is normal here: expected values and bands from history, lasting shifts, and distances."""
