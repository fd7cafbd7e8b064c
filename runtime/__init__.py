"""What every stage needs: its settings, its loop, Kafka clients and the tables that stages share."""
