"""The settings of the licence-database producer."""

from pydantic import ConfigDict, Field, field_validator

from licensestream.registries.http.settings import without_loose_password
from licensestream.runtime.rejects import RejectSettings

_SAME = (
    "apk",
    "cargo",
    "cbl-mariner",
    "conan",
    "conda",
    "deb",
    "maven",
    "npm",
    "nuget",
    "pub",
    "pypi",
    "rpm",
    "swift",
    "wolfi",
)
PURL_TYPES = {"go": "golang", "packagist": "composer", "rubygem": "gem"} | {name: name for name in _SAME}
"""By the name of their folder."""

FORMATS = ("v1", "v2")
V3_NEEDS_KEY = "format v3 needs a GitLab licence key, and licensestream does not read it"


def _words(value: str | tuple[str, ...]) -> list[str]:
    return (value if isinstance(value, str) else " ".join(value)).lower().replace(",", " ").split()


class LicenseDbSettings(RejectSettings):
    model_config = ConfigDict(str_strip_whitespace=True)

    license_db_source: str | None = Field(
        None, repr=False, description="A licence database to import: a folder, or gs://BUCKET. Without one, none is."
    )
    license_db_formats: tuple[str, ...] = Field(
        (), description="The formats to import, v1 or v2, separated by commas. By default, all that are found."
    )
    license_db_purl_types: tuple[str, ...] = Field(
        (), description="The purl types to import, such as npm,gem. By default, all that are found."
    )
    license_db_endpoint: str = Field(
        "https://storage.googleapis.com",
        pattern="^https?://",
        repr=False,
        description="The Cloud Storage server that holds a gs:// source.",
    )
    license_db_poll_seconds: float = Field(300, gt=0, description="How often to look for new files.")
    license_db_rows_per_second: float = Field(
        0, ge=0, description="The most rows to import in a second, to spare a shared database; 0 is no cap."
    )
    license_db_settle_seconds: float = Field(
        300, ge=0, description="How long a file must lie unchanged before a last line with no line end counts as whole."
    )

    _addresses = field_validator("license_db_source", "license_db_endpoint")(without_loose_password)

    @field_validator("license_db_formats", mode="before")
    @classmethod
    def _known_formats(cls, value: str | tuple[str, ...]) -> list[str]:
        formats = [f"v{word.removeprefix('v')}" for word in _words(value)]
        for name in formats:
            if name not in FORMATS:
                raise ValueError(V3_NEEDS_KEY if name == "v3" else f"{name} is neither v1 nor v2")
        return formats

    @field_validator("license_db_purl_types", mode="before")
    @classmethod
    def _known_purl_types(cls, value: str | tuple[str, ...]) -> list[str]:
        purl_types = [PURL_TYPES.get(word, word) for word in _words(value)]
        for name in purl_types:
            if name not in PURL_TYPES.values():
                raise ValueError(f"{name} is not one of {', '.join(sorted(PURL_TYPES.values()))}")
        return purl_types
