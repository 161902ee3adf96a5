"""Topics and confluent-kafka clients, shared by workers and commands."""
