"""Batches in, confirmed output, then the commit."""
