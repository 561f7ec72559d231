"""What releases have published and stored, for later code to be held to."""
