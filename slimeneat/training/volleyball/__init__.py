"""Evolving volleyball players."""
