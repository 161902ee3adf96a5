"""One Faust runtime, and the two thin apps on it."""
