"""Finds the copyright statements in a text, and gives them in its own words."""

import re
from collections.abc import Iterator

MAX_LENGTH = 400

_WRAPPED = range(65, 82)
_CUE = re.compile(r"copyright|copr\.|\(c\)|©|&copy;", re.IGNORECASE)
_SIGN = r"(?:\([cC]\)|©|&copy;)"
_YEAR = r"(?:19|20)\d\d"
# What follows the word in a licence's own sentences, as in "Copyright Holder" and "COPYRIGHT AND PERMISSION NOTICE".
_IN_PROSE = (
    r"(?:notices?|holders?|owners?|and|or|laws?|licen[cs]\w*|statements?|information|polic(?:y|ies)|acts?|rights?"
    r"|interest|protection|treat(?:y|ies)|assignment|disclaimer|of|in|on|to|is|are|for|ownership|status|infringement|file"
    r"|grants?|convention|office|directive)\b"
)
_DATED = re.compile(
    rf"(?:copyright|copr\.)(?:text)?[\s:,]*(?:{_SIGN}|@?\s?\[?{_YEAR})|{_SIGN}\s*(?:copyright|{_YEAR})"
    rf"|{_YEAR},? {_SIGN} \w|©",
    re.I,
)
_NAMED = re.compile(rf"(?:Portions |SPDX-File)?(?:Copyright|COPYRIGHT)(?:Text)?:?\s+(?!(?i:{_IN_PROSE}))\w")
_IN_A_SENTENCE = re.compile(
    rf"[Cc]opyright for portions|\b(?:is|are) copyright(?:ed by| by| by the)? [A-Z]"
    rf"|\bCopyright (?!(?i:{_IN_PROSE}))[A-Z]\w"
)
_SIGNED = re.compile(rf"{_SIGN} [A-Z][\w.]*(?:,? [A-Z&][\w.]*){{0,6}}\.?(?:,? {_YEAR}.*)?$")
_LEAD = re.compile(r"[\s#*/;>|!%_\"'`=+•-]*(?:<!--|<p>|\.\. )?\s*")
_TRAIL = " \t*/#|_"
_BLANK = re.compile(
    r"[\[<{(]+\s*(?:yyyy|year|dates?)[\w ,-]*[\]>})]+|\b(?:yyyy|19yy|20xx|\$\{?year\}?)\b|\(c\) year\b", re.IGNORECASE
)
_NOBODY = re.compile(
    r"[\[<{(]+\s*(?:name of|copyright|full ?name|owner|your|author|name|organi[sz]ation|company)[\w ']*[\]>})]+"
    r"|\b(?:your name|name of (?:the )?author)\b",
    re.IGNORECASE,
)
_FILLER = re.compile(rf"copyright|copr|{_SIGN}|all rights reserved|present|\bby\b|[\W\d_]", re.IGNORECASE)
_OF_THE_LICENCE = re.compile(
    r"(?:Everyone is permitted|Permission is (?:hereby )?granted) to copy and distribute (?:verb|this lic)"
)
_OPEN_END = re.compile(r"(?:[,&]|\b(?:and|by|of|the|for|other))$")
_TERMS = re.compile(r"[\s.]\s*(?=Permission (?:is hereby|to use)|Redistribution and use|Licensed under|Released under)")


def _bare(line: str) -> str:
    lead = _LEAD.match(line)
    return " ".join(line[lead.end() if lead else 0 :].removesuffix("-->").rstrip(_TRAIL).split())


def _statement(line: str) -> str | None:
    """The whole line, unless it is a paragraph."""
    found = _DATED.search(line) or _IN_A_SENTENCE.search(line) or _NAMED.match(line) or _SIGNED.match(line)
    if not found:
        return None
    if line[: found.start()].endswith(('"', "“")):
        line = re.split('["”]', line[found.start() :])[0]
    elif len(line) > MAX_LENGTH // 2 and found.start() > 80:
        line = line[found.start() :]
    cue = _CUE.search(line)
    end = _TERMS.search(line, cue.end() if cue else 0)
    return line[: end.end() if end else MAX_LENGTH][:MAX_LENGTH].strip()


def _names_nobody(statement: str) -> bool:
    cue = _CUE.search(statement)
    return len(_FILLER.sub("", _BLANK.sub("", statement[cue.start() if cue else 0 :]))) < 2


def _is_wrapped(statement: str) -> bool:
    """Whether it is a sentence that the line's end has cut off."""
    return len(statement) in _WRAPPED and statement[-1].isalnum() and not _CUE.match(statement)


def _statements(lines: list[str]) -> Iterator[str]:
    for number, line in enumerate(lines):
        if not _CUE.search(line) or not (statement := _statement(_bare(line))):
            continue
        after = [_bare(one[:MAX_LENGTH]) for one in lines[number + 1 : number + 7]]
        if _OF_THE_LICENCE.search(" ".join([line[-MAX_LENGTH:], *filter(None, after)][:5])):
            continue
        for following in after:
            goes_on = _names_nobody(statement) or _OPEN_END.search(statement) or _is_wrapped(statement)
            if not goes_on or not following or _DATED.search(following) or _TERMS.match(f" {following}"):
                break
            statement = f"{statement} {following}"
        is_dated = re.search(_YEAR, statement)
        if not _NOBODY.search(statement) and (is_dated or not _names_nobody(statement)):
            yield statement[:MAX_LENGTH]


def copyrights_in(text: str) -> list[str]:
    """Without the blanks of a licence's appendix, and the copyright in the licence's own wording, as the FSF's is."""
    return list(dict.fromkeys(_statements(text.splitlines())))
