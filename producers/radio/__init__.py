"""A seeded urban-macro channel after 3GPP TR 38.901."""
