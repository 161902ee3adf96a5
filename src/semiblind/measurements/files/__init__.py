"""Step 1: bytes become sheets of text cells. A gNB's files take their own way, in `rrc`."""
