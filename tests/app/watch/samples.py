from licensestream.schema.changes import Change
from licensestream.schema.projects import Affected, Alert, Notable
from licensestream.schema.timestamps import now
from tests.support.gate import verdict


def change(before="1.1.0", after="2.0.0", name="Acme.Grid", reasoning="Declares BUSL-1.1.", **fields):
    sides = {"before": verdict("MIT", name, before), "after": verdict("BUSL-1.1", name, after, reasoning=reasoning)}
    usual = {"id": f"{name}/{after}", "revision": 1, "kind": "relicensing", "live": True, "direction": "tighter"}
    return Change(name=name, at=now(), **sides | usual | fields)


def relicensing(owners, **fields):
    """`owners` has each project's."""
    one = change(**fields)
    projects = [Affected(project=name, owner=owner, versions=("1.0.0",)) for name, owner in owners.items()]
    return Alert(id=one.id, revision=one.revision, kind=one.kind, at=now(), projects=projects, change=one)


def failing(project="shop", owner=None, why="BUSL-1.1 is denied.", count=1, **fields):
    entry = Notable(name="Acme.Grid", version="2.0.0", license="BUSL-1.1", outcome="denied", why=why)
    usual = {"id": f"outcome:{project}", "revision": 2, "kind": "failing", "entries": [entry] * min(count, 50)}
    return Alert(at=now(), projects=[Affected(project=project, owner=owner)], total=count, **usual | fields)
