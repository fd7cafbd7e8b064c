"""The settings of the commands that reach Kafka or Postgres."""

from licensestream.cli.flags import settings as settings
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.trust import TrustSettings
from licensestream.services.backend import BackendSettings
from licensestream.services.programs import MirrorSettings

BACKEND = (BackendSettings, Kafka, TrustSettings, MirrorSettings)
