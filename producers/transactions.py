"""A released name. The code is in runtime/kafka."""

from licensestream.runtime.kafka.transactions import Publisher

__all__ = ["Publisher"]
