"""`certify` and its siblings: certificates of models that are fitted already."""
