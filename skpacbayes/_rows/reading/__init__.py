"""Matching up what the user gave, and checking it, with messages that name the row at fault."""
