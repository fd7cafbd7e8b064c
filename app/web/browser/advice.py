"""Fits a message that was written for a terminal to someone who has only a browser."""

import re

# Another tool's command, or the user's own text, is in quotes and stays.
_QUOTED = re.compile(r"`(?!licensestream )[^`]*`|\"[^\"]*\"|(?<!\w)'[^']*'")
_SETTING = re.compile(r"(?<![\w-])--[a-z]|\bLICENSESTREAM_[A-Z]")
_SENTENCE_END = re.compile(r"(?<=[.?])\s+(?=[A-Z`])")
_CLAUSE_START = re.compile(r"(?=[,;] )")
_ASIDE = re.compile(r" \((?:--[a-z-]+|LICENSESTREAM_\w+)\)")


def _names_setting(text: str) -> bool:
    return bool(_SETTING.search(_QUOTED.sub("", text)))


def _before_setting(sentence: str) -> str:
    if not _names_setting(sentence):
        return sentence
    kept = ""
    for clause in _CLAUSE_START.split(sentence):
        if _names_setting(kept + clause):
            break
        kept += clause
    return kept and f"{kept}."


def for_browser(message: str) -> str:
    """Without its advice on flags and variables. The first sentence is the cause, and is never dropped."""
    cause, *cures = _SENTENCE_END.split(_ASIDE.sub("", message))
    kept = [one for one in map(_before_setting, cures) if one]
    if cures and not kept:
        kept = ["Whoever runs this server can help."]
    return " ".join((_before_setting(cause) or cause, *kept))
