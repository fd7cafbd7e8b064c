"""Applies the numbered SQL files that the database lacks."""

from importlib.resources import files

from licensestream.runtime.postgres import Database
from licensestream.runtime.postgres.locks import Lock
from licensestream.schema.errors import Refused


def migrate(db: Database) -> list[str]:
    """Returns the names applied. A second caller waits for the first, and then finds nothing to do."""
    scripts = {path.name: path for path in (files("licensestream.schema") / "migrations").iterdir()}
    with db.transaction():
        Lock.MIGRATE.hold(db)
        if db.execute("SELECT to_regclass('migrations')").fetchone() == (None,):
            db.execute("CREATE TABLE migrations (name text PRIMARY KEY, applied_at timestamptz DEFAULT now())")
        applied = {name for (name,) in db.execute("SELECT name FROM migrations")}
        if newer := applied - scripts.keys():
            raise Refused(f"A newer licensestream migrated this database ({max(newer)}). Upgrade this one.")
        due = sorted(scripts.keys() - applied)
        for name in due:
            db.execute(scripts[name].read_bytes())
            db.execute("INSERT INTO migrations (name) VALUES (%s)", [name])
    return due
