"""Certificates of pipelines, searches, wrappers and held-out rows."""
