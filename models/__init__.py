"""The two learners and their parts: no Kafka, no I/O, no clock."""
