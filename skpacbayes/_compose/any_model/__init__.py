"""Any model, fitted on each side's fold and certified on its other rows."""
