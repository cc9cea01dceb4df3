"""Rows that stay on Dask's workers."""
