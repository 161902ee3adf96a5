"""A live page fed by the public topics."""
