"""The learners' closed loop without Kafka, scored in row order."""
