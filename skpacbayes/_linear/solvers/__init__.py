"""Searches that propose candidates. The core trusts none, so a fault only loosens a bound."""
