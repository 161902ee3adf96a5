"""The way back: recordings and live traffic become files."""
