"""Any model, and any pipeline, fitted on each side's fold and certified on its other rows."""
