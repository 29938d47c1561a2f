"""Tensor layers."""
