"""Architectures and their registry."""
