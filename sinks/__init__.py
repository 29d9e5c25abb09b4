"""What leaves Kafka."""
