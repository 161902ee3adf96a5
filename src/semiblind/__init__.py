"""Semi-blind 5G radio decisions, streamed over Kafka."""
