"""How a command reaches the bases that a policy extends."""

import sys

from licensestream.gate.bases import Access, PolicySettings
from licensestream.queries.answers.opening import cache_of
from licensestream.queries.answers.settings import ClientSettings
from licensestream.runtime.config import Config


def policy_access(config: Config) -> Access:
    offline = config.get(ClientSettings).offline
    return Access(config.get(PolicySettings), cache_of(config), offline, lambda note: print(note, file=sys.stderr))
