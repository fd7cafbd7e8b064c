"""Which packages of an uploaded file come from a registry that the index does not read."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial

from licensestream.gate.manifests.dependencies import Package, printable
from licensestream.gate.manifests.manifest import Manifest
from licensestream.gate.report import counted
from licensestream.registries.local.addresses import MANAGERS, is_public_host
from licensestream.registries.local.setups import host_of
from licensestream.registries.sources import NUGET_ORG, Source
from licensestream.schema.identity.ecosystems import Ecosystem, PackageKey

Mirrors = Mapping[Ecosystem, Source]
"""The registries that the index reads."""

_NAMED = 5


def _place(source: Source) -> str:
    return f"{source.identity.partition('://')[2]}/"


def _is_public(mirrors: Mirrors, ecosystem: Ecosystem, address: str) -> bool:
    source = Source("", address)
    if is_public_host(ecosystem, host_of(address)) if ecosystem in MANAGERS else source.identity == NUGET_ORG:
        return True
    return source.is_web and ecosystem in mirrors and _place(source).startswith(_place(mirrors[ecosystem]))


def private_packages(manifests: Sequence[Manifest], mirrors: Mirrors) -> dict[str, set[PackageKey]]:
    """By their source, as it may be shown."""
    is_public = cache(partial(_is_public, mirrors))
    found = defaultdict(set)
    for node in (node for one in manifests for node in one.nodes):
        if isinstance(package := node.dependency, Package):
            is_foreign = node.remote and package.ecosystem.indexed and not is_public(package.ecosystem, node.remote)
            if node.is_private or is_foreign:
                found[printable(Source("", node.remote).shown) or "a private source"].add(package.key)
    return found


def source_notes(manifests: Sequence[Manifest], mirrors: Mirrors) -> Iterator[str]:
    private = private_packages(manifests, mirrors)
    for shown, keys in private.items():
        names = ", ".join(sorted(key.name for key in keys)[:_NAMED]) + (" and more" if len(keys) > _NAMED else "")
        yield (
            f"Treated as private, being from {shown}: {counted(len(keys), 'package')} ({names}). No public registry "
            "was asked, and no public namesake's licence counts. `licensestream check` can read that source."
        )
    for manifest in manifests:
        for address in dict.fromkeys(manifest.sources):
            source = Source("", address)
            is_foreign = manifest.ecosystem and source.is_web and not _is_public(mirrors, manifest.ecosystem, address)
            if is_foreign and (shown := printable(source.shown)) not in private:
                yield (
                    f"{manifest.path} also names {shown}, but not which packages come from there. The public registry "
                    "answered for all that are not listed as private."
                )
