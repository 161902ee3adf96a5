"""What travels on the public topics. Typed dicts: pydantic checks them fastest."""
