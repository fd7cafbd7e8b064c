"""Links into code hosts: where the plain text is, and whether it can change."""

import re

_REPO = r"(?P<repo>[^/]+/[^/]+)"
_PAGES = [
    (re.compile(page, re.IGNORECASE), raw)
    for page, raw in (
        (rf"github\.com/{_REPO}/(?:blob|raw|tree)/(?P<file>[^/]+/.+)", "raw.githubusercontent.com/{repo}/{file}"),
        (rf"(?:raw\.github|raw\.githubusercontent|(?:cdn\.)?rawgit)\.com/{_REPO}/(?P<file>.+)",
         "raw.githubusercontent.com/{repo}/{file}"),
        (rf"github\.com/{_REPO}/wiki/(?P<file>[^/]+)", "raw.githubusercontent.com/wiki/{repo}/{file}.md"),
        # A page that never existed, but authors write it and mean the default branch.
        (rf"github\.com/{_REPO}/(?P<file>(?:licen[cs]e|copying)[^/]*)", "raw.githubusercontent.com/{repo}/HEAD/{file}"),
        (r"gist\.github\.com/(?P<repo>[^/]+/[0-9a-f]+)", "gist.githubusercontent.com/{repo}/raw"),
        (r"gitlab\.com/(?P<repo>.+?)(?:/-)?/blob/(?P<file>.+)", "gitlab.com/{repo}/-/raw/{file}"),
        (rf"bitbucket\.org/{_REPO}/src/(?P<file>[^/]+/.+)", "bitbucket.org/{repo}/raw/{file}"),
        (rf"(?P<host>codeberg\.org|gitea\.com)/{_REPO}/src/(?P<file>.+)", "{host}/{repo}/raw/{file}"),
        (rf"gitee\.com/{_REPO}/blob/(?P<file>.+)", "gitee.com/{repo}/raw/{file}"),
    )
]  # fmt: skip
_WEB = re.compile(r"https?://(?:www\.)?([^?#]*)", re.IGNORECASE)
_OWN_GITLAB = "/-/blob/"
_GITHUB_RAW = re.compile(rf"https://raw\.githubusercontent\.com/(?!wiki/){_REPO}/(?:refs/heads/)?(?P<file>[^/]+/[^?]+)")
_REFERENCE = re.compile(
    r"https://raw\.githubusercontent\.com/[^/]+/[^/]+/(?:refs/)?(?P<github>.+)"
    r"|https?://[^?#]+?/raw(?:/|$)(?P<other>.*)"
)
_FIXED = re.compile(r"tags?/|commit/|(?:[0-9a-f]{7,40}|v?[0-9]+(?:\.[0-9]+)+(?:-[a-z0-9.]+)?)(?:/|$)", re.IGNORECASE)
_MOVING_WORD = re.compile(r"/(?:trunk|master|main|HEAD)/")
MAX_URL_LENGTH = 4000  # nuget.org accepts no longer one.


def raw_url(url: str) -> str:
    """The address of the file that a repository page shows. Any other URL comes back without its fragment."""
    url = url.strip().partition("#")[0]
    web = _WEB.match(url) if len(url) <= MAX_URL_LENGTH else None
    if not web:
        return url
    for page, raw in _PAGES:
        if match := page.fullmatch(web[1].rstrip("/")):
            return "https://" + raw.format_map(match.groupdict())
    return url.replace(_OWN_GITLAB, "/-/raw/", 1)


def page_url(raw: str) -> str | None:
    """The page that shows a raw file, on the hosts where only the page is redirected once its branch is renamed."""
    if match := _GITHUB_RAW.match(raw):
        return "https://github.com/{repo}/blob/{file}".format_map(match.groupdict())
    return raw.replace("/-/raw/", _OWN_GITLAB, 1) if "/-/raw/" in raw else None


def is_moving(url: str) -> bool:
    """Whether a link names a repository's branch, and so shows today's licence. A tag or a commit stays put."""
    raw = raw_url(url)[:MAX_URL_LENGTH]
    if match := _REFERENCE.match(raw):
        return not _FIXED.match(match["github"] or match["other"])
    return bool(_MOVING_WORD.search(raw))
