"""Emulated and recorded UEs of the decoupling app."""
