"""The whole system on one machine, with a live view in the terminal."""
