"""Connections, migrations, locks, and the tables that more than one stage uses."""

from typing import Any

import psycopg

Database = psycopg.Connection[tuple[Any, ...]]
