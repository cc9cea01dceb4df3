"""The table of metrics, and how each follows from mean losses of a fixed model."""
