"""The terms of a certificate, their evaluation on the rows, and the immutable result."""
