"""Candidate beams for a hand-over (Ekman, 2017)."""
