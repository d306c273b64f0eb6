"""What monitors find, published as feeds of their own and sent to people as notices."""
