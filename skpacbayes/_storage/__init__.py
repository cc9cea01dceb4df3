"""What is stored, and the hashes that stored things are checked by."""
