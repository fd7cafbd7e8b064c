"""The only stages that touch the network: they publish what they fetch to Kafka."""
