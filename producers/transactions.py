"""A released name. The code is in runtime/kafka/transactions.py."""

from licensestream.runtime.kafka.transactions import Publisher

__all__ = ["Publisher"]
