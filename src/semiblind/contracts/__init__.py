"""What clients rely on: messages, topic names, limits and their AsyncAPI document."""
