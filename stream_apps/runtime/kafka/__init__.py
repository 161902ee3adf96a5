"""The `Broker` interface on confluent-kafka, whose calls block and so run in threads."""
