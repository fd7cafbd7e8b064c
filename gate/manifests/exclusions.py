"""The paths that `--exclude` leaves out."""

from collections.abc import Callable, Sequence
from pathlib import Path

from licensestream.gate.manifests.manifest import Manifest
from licensestream.schema.errors import Refused

_WRITTEN = ("project.assets.json", "packages.lock.json", "deps.json", "packages.config")


class Exclusions:
    """Patterns are as in .gitignore, in any letter case. Each counts from the working folder and from each PATH."""

    def __init__(self, patterns: Sequence[str], working_folder: Path) -> None:
        self.roots = [working_folder]
        self.paths: dict[Path, None] = {}
        self._projects: set[Path] = set()
        """The folders of the excluded ones."""
        self._unused = dict.fromkeys(patterns)
        self._matchers = {pattern: _matcher(pattern) for pattern in patterns}

    def __call__(self, path: Path, is_folder: bool) -> bool:
        if not self._matchers:
            return False
        inside = (path.relative_to(root) for root in self.roots if path != root and path.is_relative_to(root))
        spellings = [one.as_posix() for one in inside] or [path.name]
        found = False
        for pattern, matches in self._matchers.items():
            whole = [path.as_posix()] * Path(pattern).is_absolute()
            if any(matches(one.lower() + "/" * is_folder) for one in spellings + whole):
                self._unused.pop(pattern, None)
                found = True
        if found:
            self.paths[path] = None
            self._projects.update([path.parent] * (path.suffix.lower().endswith("proj") and not is_folder))
        return found

    def has_project_of(self, manifest: Manifest) -> bool:
        """Whether a restore or a build of an excluded project wrote it."""
        if not (self._projects and (file := manifest.file) and manifest.format in _WRITTEN):
            return False
        if manifest.restored_project in self.paths:
            return True
        folder = next((one.parent for one in file.parents if one.name in ("obj", "bin")), file.parent)
        return folder in self._projects

    def notes(self, label: Callable[[Path], str]) -> list[str]:
        names = [label(path) for path in self.paths]
        more = f" and {len(names) - 5} more" if names[5:] else ""
        left = [f"Not checked, being excluded: {', '.join(names[:5])}{more}."] if names else []
        return left + [f"--exclude {pattern} matches no manifest or folder." for pattern in self._unused]


def _matcher(pattern: str) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    spelt = pattern.strip().lower().replace("\\", "/")
    try:
        if spelt[:1] in ("", "!", "#"):
            raise ValueError
        return GitIgnoreSpec.from_lines([spelt[1:] if spelt.startswith("./") else spelt]).match_file
    except ValueError:
        raise Refused(
            f"--exclude has {pattern[:100]!r}, which is no pattern of paths. Write samples/ or *.wixproj."
        ) from None
