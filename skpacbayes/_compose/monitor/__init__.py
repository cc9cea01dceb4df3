"""Watching a certificate on labelled batches, after release."""
