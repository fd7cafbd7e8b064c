"""MSBuild's second pass: items, under the properties' last values."""

from collections import defaultdict
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from licensestream.gate.manifests.dependencies import is_known
from licensestream.gate.manifests.msbuild.documents import Item, Items, OpenItem
from licensestream.gate.manifests.msbuild.evaluation import Context, Evaluation
from licensestream.gate.manifests.msbuild.properties import MAX_VALUES
from licensestream.gate.manifests.nuget.scopes import FSHARP_CORE
from licensestream.schema.identity.nuget import fold

MAX_ALIKE = 200
"""The most items that name one package. Each meets all the others."""
MAX_WILDCARDS = 20

_FEW_RUNS = 8
_TOO_MANY = f"it has more than {MAX_ALIKE} items that name one package, or {MAX_WILDCARDS} with a wildcard"


@dataclass
class Evaluated:
    name: str
    context: Context
    metadata: dict[str, list[str]] = field(default_factory=dict)
    """Every value. The empty one stands for the builds in which it is not set."""

    def values(self, key: str) -> list[str]:
        return self.metadata.get(key, [""])


def _places(runs: list[tuple[Items | Item, Context]]) -> dict[str | None, list[int]]:
    """Which runs have each name. Those that may have any stand under None."""
    found: dict[str | None, list[int]] = {None: []}
    for number, (run, _) in enumerate(runs):
        for key in run.by_name if isinstance(run, Items) else [None]:
            found.setdefault(key, []).append(number)
    return found


class ItemTable:
    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation
        self._runs: dict[str, list[tuple[Items | Item, Context]]] = defaultdict(list)
        """A single item is an update or a removal with a wildcard."""
        for step, context in evaluation.items:
            if isinstance(step, Items):
                self._runs[step.kind].append((step, context))
            else:
                self._add_open(step, context)
        self._places = {kind: _places(runs) for kind, runs in self._runs.items() if len(runs) > _FEW_RUNS}

    def _add_open(self, step: OpenItem, context: Context) -> None:
        self._evaluation.enter(context)
        choices = self._evaluation.properties.expand(step.item.names)
        context = context._replace(conditional=True) if choices[1:] else context
        for name in (name.strip() for choice in choices for name in choice.split(";")):
            if step.item.operation == "include" or (is_known(name) and "*" not in name and "?" not in name):
                (run := Items(step.kind)).add(step.item, [name])
                self._runs[step.kind].append((run, context))
            elif is_known(name) or name.lower() == f"@({step.kind})":
                self._runs[step.kind].append((step.item._replace(names=fold(name) if is_known(name) else "*"), context))
            else:  # It may name any item.
                self._runs[step.kind].append((step.item._replace(names="*"), context._replace(conditional=True)))

    def contexts(self, kind: str) -> list[Context]:
        return [context for _, context in self._runs[kind]]

    def _is_implicit(self, name: str) -> bool:
        path = self._evaluation.path
        return fold(name) == FSHARP_CORE and path is not None and path.suffix.lower() == ".fsproj"

    def every(self, kind: str) -> list[Evaluated]:
        keys: dict[str, None] = {}
        for run, context in self._runs[kind]:
            if isinstance(run, Items):
                keys |= dict.fromkeys(run.by_name if context.file == self._evaluation.path else run.included)
        keys |= {FSHARP_CORE: None} if self._is_implicit(FSHARP_CORE) and kind == "packagereference" else {}
        return [item for key in keys for item in self.named(kind, key)]

    def central_versions(self, key: str) -> list[str]:
        """With an empty one if some builds have none."""
        runs = self._runs["packageversion"]
        if len(runs) == 1 and isinstance(run := runs[0][0], Items) and key in run.plain_versions:
            return [run.plain_versions[key], *[""] * runs[0][1].conditional]
        items = self.named("packageversion", key)
        sometimes = [""] * (bool(items) and all(item.context.conditional for item in items))
        return [version for item in items for version in item.values("version")] + sometimes

    def mentions(self, kind: str, key: str) -> bool:
        return any(not isinstance(run, Items) or key in run.by_name for run, _ in self._runs[kind])

    def named(self, kind: str, key: str) -> list[Evaluated]:
        runs, met = self._runs[kind], 0
        if places := self._places.get(kind):
            if len(places[None]) > MAX_WILDCARDS:
                raise ValueError(_TOO_MANY)
            runs = [runs[number] for number in sorted(places[None] + places.get(key, []))]
        found: list[Evaluated] = []
        for run, outer in runs:
            for item in run.by_name.get(key, ()) if isinstance(run, Items) else [run] * fnmatchcase(key, run.names):
                if (met := met + 1) > MAX_ALIKE:
                    raise ValueError(_TOO_MANY)
                self._evaluation.enter(outer)
                if context := self._evaluation.within(outer, item.condition):
                    found = self._apply(item, context, found, exact=isinstance(run, Items))
        return found

    def _apply(self, item: Item, context: Context, found: list[Evaluated], *, exact: bool) -> list[Evaluated]:
        if item.operation == "remove":
            for one in found:
                one.context = one.context._replace(conditional=True)
            return found if context.conditional else []
        if item.operation == "include":
            new = self._update(Evaluated(item.names, context), item, context._replace(conditional=False))
            lists = new.metadata.get("exclude", ())
            excluded = [fold(item.names) in (one.strip() for one in fold(names).split(";")) for names in lists]
            if lists:
                new.context = context._replace(conditional=True)
            return found if excluded and all(excluded) else [*found, new]
        if not found and exact and (context.file == self._evaluation.path or self._is_implicit(item.names)):
            # The SDK includes some packages itself, such as FSharp.Core.
            implicit = self._update(Evaluated(item.names, context._replace(conditional=True)), item, context)
            return [implicit] if implicit.metadata.keys() & {"version", "versionoverride"} else []
        return [self._update(one, item, context) for one in found]

    def _update(self, evaluated: Evaluated, item: Item, outer: Context) -> Evaluated:
        for key, text, condition in item.metadata:
            if context := self._evaluation.within(outer, condition):
                kept = evaluated.values(key) if context.conditional else []
                values = list(dict.fromkeys([*kept, *self._evaluation.properties.expand(text)]))
                evaluated.metadata[key] = values if len(values) <= MAX_VALUES else [f"%({key})"]
        return evaluated
