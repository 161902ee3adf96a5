"""A worker's Kafka clients. Their calls block, and so run in threads."""
