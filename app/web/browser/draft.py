"""What was typed and chosen on the Check page.

No page can fill a file input in, and the server keeps no upload. So the files travel in the page, in hidden fields.
"""

import base64
import json
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from licensestream.gate.policies import read_policy
from licensestream.licensing.policy.decisions import Policy
from licensestream.schema.errors import Refused
from licensestream.web.guard import MAX_BODY_BYTES

File = tuple[str, bytes]

_FIELD_CHARACTERS = 1_000_000
"""The form parser refuses a longer field."""
_MOST_CARRIED = MAX_BODY_BYTES * 3 // 4


def pack(files: Sequence[File]) -> list[str]:
    """Empty if they could not be sent back within the limit of a request."""
    head = json.dumps([(name, len(content)) for name, content in files]).encode()
    text = base64.b64encode(zlib.compress(b"".join((head, b"\n", *(content for _, content in files))), 1)).decode()
    starts = range(0, len(text), _FIELD_CHARACTERS) if files and len(text) <= _MOST_CARRIED else ()
    return [text[start : start + _FIELD_CHARACTERS] for start in starts]


def unpack(fields: Sequence[str]) -> list[File]:
    if not fields:
        return []
    try:
        inflater = zlib.decompressobj()
        head, _, body = inflater.decompress(base64.b64decode("".join(fields)), MAX_BODY_BYTES).partition(b"\n")
        if not inflater.eof or len(head) > _FIELD_CHARACTERS:
            raise ValueError
        files, start = [], 0
        for name, size in json.loads(head):
            if not 0 <= size <= len(body) - start:
                raise ValueError
            files.append((str(name), body[start : start + size]))
            start += size
    except (ValueError, TypeError, RecursionError, zlib.error):
        raise Refused("The files that the page carried are damaged. Choose them again.") from None
    return files


@dataclass(frozen=True)
class Draft:
    manifests: Sequence[File] = ()
    policy_file: File | None = None
    policy_text: str = ""
    private: str = ""
    output: str = "page"

    @cached_property
    def carried_manifests(self) -> list[str]:
        return pack(self.manifests)

    @cached_property
    def carried_policy(self) -> list[str]:
        return pack([self.policy_file] if self.policy_file else [])

    def policy(self) -> Policy:
        pasted = self.policy_text.strip() and self.policy_text.replace("\r\n", "\n").encode(errors="replace")
        if self.policy_file and pasted:
            raise Refused("There is both a policy file and a pasted policy. Untick the file, or clear the text.")
        if self.policy_file:
            policy = read_policy("the policy", self.policy_file[1])
        else:
            policy = read_policy("the pasted policy", pasted) if pasted else Policy()
        if not (patterns := re.findall(r"[^\s,;]+", self.private)):
            return policy
        if quoted := next((one for one in patterns if re.search("[\"'=]", one)), None):
            raise Refused(f"The private names have {quoted[:100]!r}, which no name matches. Write them bare: Acme.*")
        listed = f"private = {json.dumps(patterns, ensure_ascii=False)}".encode(errors="replace")
        return replace(policy, private=(*policy.private, *read_policy("the private names", listed).private))
