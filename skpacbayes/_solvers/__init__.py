"""Searches for a posterior and a lattice point. A fault here can only loosen a bound."""
