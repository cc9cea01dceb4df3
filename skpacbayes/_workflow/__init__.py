"""Certificates that survive pipelines and searches, and the hold-out alternative."""
