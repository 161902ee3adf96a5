"""Emulated and recorded UEs of the beam app."""
