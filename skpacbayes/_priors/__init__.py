"""Everything that is fixed before the certified rows are seen, and its weights."""
