"""Measurements of single parts of the protocol."""
