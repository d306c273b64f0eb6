"""The list of steps, which stands above every tab."""
