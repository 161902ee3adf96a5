"""Users' measurements: `files` or `rrc`, then `tables`, then `recordings`; and `saving`."""
