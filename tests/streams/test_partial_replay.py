"""For random changes of the rules, the replay that they start leaves what a full one would."""

import json
import random
from contextlib import closing

from licensestream.licensing.spdx.index import bundled_list
from licensestream.runtime.kafka.reading import read_all
from licensestream.runtime.kafka.rules import RulesLog
from licensestream.schema.leaves import Document
from licensestream.schema.releases import NamedLicense, ReleaseEvent, Statement
from licensestream.schema.timestamps import now
from licensestream.schema.topics import LANES, Topic
from licensestream.schema.verdicts import Finding
from licensestream.streams.judge import Judge
from tests.licensing import samples
from tests.streams.upkeep import classify_all, upkeep
from tests.support.topics import leaf, put, put_override, put_spdx, query, records

ENTRIES = {entry.id: entry for entry in bundled_list().licenses}
IDS = ["MIT", "ISC", "Apache-2.0", "BSD-3-Clause", "AGPL-3.0-or-later", "BUSL-1.1", "Newcomer-1.0"]
URLS = ["https://example.com/terms", "https://example.com/other#top", "https://opensource.org/licenses/MIT"]
URLS += ENTRIES["Apache-2.0"].links[:1]
TEXTS = [samples.MIT, samples.BSD, samples.APACHE_NOTICE, samples.AGPL_NOTICE, "Newcomer-1.0", "All rights reserved."]
FIELDS = ("name", "version", *Finding.model_fields)


def fill(backend, dice):
    def maybe(choices):
        return dice.choice(choices) if dice.random() < 0.45 else None

    expressions = IDS + [f"{dice.choice(IDS)} {word} {dice.choice(IDS)}" for word in ("AND", "OR") * 2]
    expressions.append("Apache-2.0 WITH LLVM-exception")
    leaves, releases = [], []
    for number in range(150):
        name, version, text = f"p{number % 40}", f"{number // 40}.0.0", maybe(TEXTS)
        leaves.append(leaf(name, version, maybe(expressions), text=text, licenseUrl=maybe(URLS)))
        named = NamedLicense(name=maybe([ENTRIES[one].name for one in IDS[:-1]]), url=maybe(URLS))
        said = dice.choice(
            [
                {"ecosystem": "npm", "name": name, "expression": maybe(expressions)},
                {"ecosystem": "pypi", "name": name, "text": maybe(TEXTS + IDS)},
                {"ecosystem": "maven", "name": f"org.acme/{name}", "licenses": [named]},
            ]
        )
        files = [Document(origin="package_file", location="LICENSE", text=text)] if text else []
        event = ReleaseEvent(
            live=False, observed_at=now(), statement=Statement(version=version, **said), documents=files
        )
        releases.append((event.key, event.encode()))
    put(backend, Topic.LEAVES, leaves)
    put(backend, Topic.RELEASES, releases)


def another_list(spdx, dice):
    entries, chosen = {entry.id: entry for entry in spdx.licenses}, dice.choice(IDS)
    if (entry := entries.pop(chosen, None)) is None:
        entries[chosen] = ENTRIES.get(chosen) or ENTRIES["0BSD"].model_copy(update={"id": chosen, "links": ()})
    elif change := dice.choice(
        [
            None,
            {"osi_approved": not entry.osi_approved, "fsf_libre": None},
            {"deprecated": not entry.deprecated},
            {"name": "Another name"},
            {"links": tuple(dice.sample(URLS, 2))},
        ]
    ):
        entries[chosen] = entry.model_copy(update=change)
    exceptions = set(spdx.exceptions) ^ ({"LLVM-exception"} if dice.random() < 0.3 else set())
    return spdx.model_copy(update={"licenses": tuple(entries.values()), "exceptions": tuple(sorted(exceptions))})


def change_rules(backend, rules, dice):
    if dice.random() < 0.5:
        put_spdx(backend, another_list(rules.spdx, dice))
        return
    text = Document(origin="declared_file", location="LICENSE", text=dice.choice(TEXTS))
    package = dice.choice(["p1", "pkg:npm/p2"])
    target = dice.choice([{"url": dice.choice(URLS)}, {"sha256": text.sha256}, {"package": package}])
    put_override(backend, dice.choice(IDS[:-1]), removed=dice.random() < 0.25, **target)


def findings(verdicts):
    return sorted(json.dumps([one[field] for field in FIELDS], sort_keys=True) for one in verdicts)


def test_postgres_and_a_subscriber_end_with_the_verdicts_of_a_full_replay(backend):
    dice = random.Random(0)
    put_spdx(backend)
    fill(backend, dice)
    classify_all(backend)
    events = [(lane.events, one) for lane in LANES for one in read_all(backend.kafka, lane.events)]
    published = []
    with upkeep(backend) as work, closing(RulesLog(backend.kafka)) as log:
        work()
        for _ in range(10):
            for _ in range(dice.randint(1, 3)):
                change_rules(backend, log.refresh(), dice)
            published.append(work())
            judge = Judge(log.refresh())
            full = [json.loads(judge.verdict(source, 0, 0, one.value())[1]) for source, one in events]
            assert findings(row for (row,) in query(backend, "SELECT to_jsonb(v) FROM versions v")) == findings(full)
    heard = sorted(
        (one for lane in LANES for one in records(backend, lane.verdicts)), key=lambda one: one["generation"]
    )
    assert findings({one["purl"]: one for one in heard}.values()) == findings(full)
    assert 0 < sum(published) < len(published) * len(events) / 2
