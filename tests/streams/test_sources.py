import random
from contextlib import closing

from licensestream.schema.topics import Topic
from licensestream.streams.replay.sources import Sources
from tests.support.topics import put

EVENTS = 6000


def test_scattered_and_dense_events_come_once_and_in_order_also_after_a_read_was_broken_off(backend):
    put(backend, Topic.LEAVES, [(b"a", b"%d" % number) for number in range(EVENTS)], 0)
    dice = random.Random(0)
    with closing(Sources(backend.kafka)) as sources:
        for _ in range(20):
            dense = range(first := dice.randrange(EVENTS - 1500), first + dice.choice([0, 30, 1500]), 3)
            wanted = dict.fromkeys(sorted({*dice.sample(range(EVENTS), dice.randrange(15)), *dense}))
            chunks = list(sources.at(Topic.LEAVES, 0, wanted))
            assert [one for chunk in chunks for one in chunk.records] == [(at, b"%d" % at) for at in wanted]
            positions = [chunk.position for chunk in chunks]
            assert positions == sorted(set(positions))
            with closing(sources.at(Topic.LEAVES, 0, wanted)) as broken_off:
                next(broken_off, None)
