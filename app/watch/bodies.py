"""A message as Slack, Microsoft Teams or a program takes it, cut to the size that each allows."""

import json
from collections.abc import Iterator
from typing import Any

from licensestream.watch.messages import Message
from licensestream.watch.settings import Format

SLACK_CHARACTERS = 4000
"""Slack splits a longer text into several messages, and cuts it at 40,000."""
TEAMS_BYTES = 14_000
"""Teams refuses about 28 KB. Half of that in ASCII fits even if it is counted as UTF-16."""

_HOSTS: dict[Format, tuple[str, ...]] = {
    "slack": (".hooks.slack.com", ".hooks.slack-gov.com"),
    "teams": (".logic.azure.com", ".logic.azure.us", ".api.powerplatform.com", ".webhook.office.com"),
}
_CUTS = ((50, 1000), (25, 1000), (10, 1000), (10, 400), (3, 400), (0, 400), (0, 150))
"""How many items of a list, and how many characters of a line. The last fits whatever the text."""


def format_of(host: str) -> Format:
    return next((name for name, hosts in _HOSTS.items() if f".{host}".endswith(hosts)), "json")


def _ever_shorter(message: Message) -> Iterator[list[str]]:
    for most, width in _CUTS:
        yield [line if len(line) <= width else f"{line[: width - 1]}…" for line in message.lines(most)]


def _slack(message: Message) -> dict[str, Any]:
    for lines in _ever_shorter(message):
        # These three are all that Slack needs escaped, for `<!channel>` and links to stay text.
        text = "\n".join(lines).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        if len(text.encode("utf-16-le")) <= 2 * SLACK_CHARACTERS:
            break
    return {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def _paragraph(line: str, **style: str) -> dict[str, Any]:
    """A TextBlock would read Markdown, so that a package could post a link. A TextRun reads only `{{DATE()}}`."""
    return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line.replace("{{", "{ { "), **style}]}


def _teams(message: Message) -> dict[str, Any]:
    for headline, *rest in _ever_shorter(message):
        card = {
            "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
            "type": "AdaptiveCard",
            "version": "1.4",
            "body": [_paragraph(headline, weight="bolder") | {"id": message.id}, *map(_paragraph, filter(None, rest))],
        }
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
        body = {"type": "message", "attachments": [attachment]}
        if len(json.dumps(body)) <= TEAMS_BYTES:
            break
    return body


def body_of(message: Message, form: Format) -> bytes:
    body = _teams(message) if form == "teams" else _slack(message)
    if form == "json":
        body |= {"id": message.id, "kind": message.kind} | message.details
    return json.dumps(body).encode()
