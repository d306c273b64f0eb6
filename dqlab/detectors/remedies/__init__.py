"""What mends wrong cells. The search for them applies these, and so do fixes and the code that users copy."""
