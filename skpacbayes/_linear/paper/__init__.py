"""The modes of "PAC-Bayes unleashed": their grids, searches and theorems."""
