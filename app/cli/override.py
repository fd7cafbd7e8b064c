"""`override`: the operator's own decisions, which outrank all evidence."""

import difflib
import getpass
import hashlib
import re
from contextlib import ExitStack
from typing import Any

import click

from licensestream.backend import Backend, connect
from licensestream.cli.options import BACKEND, settings
from licensestream.cli.terminal import err, plain, table
from licensestream.schema.errors import Refused
from licensestream.schema.identity import MAX_ID_LENGTH, VersionRange, fold, normalise_version
from licensestream.schema.reading import read_rules
from licensestream.schema.record import explain
from licensestream.schema.rules import Override, Rules
from licensestream.schema.timestamps import now
