"""Helpers for development, which are not installed."""
