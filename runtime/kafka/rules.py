"""Reads and writes the rules topic."""

from contextlib import closing, suppress

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.reading import Reader, place
from licensestream.runtime.kafka.sending import Outgoing, Sender
from licensestream.schema.rules import Rule, Rules, decode_rule
from licensestream.schema.topics import Topic


def publish_rule(kafka: Kafka, rule: Rule) -> int:
    """Returns the rule's offset. Never in a transaction: Faust's recovery would wait for the marker's offset."""
    return Sender(kafka, "rules").send([Outgoing(Topic.RULES, rule.key, rule.encode())])[0]


class RulesLog:
    """Follows the rules topic."""

    def __init__(self, kafka: Kafka) -> None:
        self._reader = Reader(kafka, Topic.RULES)
        self._position = 0
        self._seen: dict[int, Rule | None] = {}
        self.rules = Rules()
        self.close = self._reader.close

    def refresh(self) -> Rules:
        """The same object, for as long as no rule arrives."""
        ends, news = self._reader.ends(), []
        if ends[0] > self._position:
            for message in (message for batch in self._reader.batches({0: self._position}, ends) for message in batch):
                offset = place(message)[1]
                self._seen[offset] = None
                with suppress(ValueError):  # The sink sends a bad rule to rejects.
                    rule = self._seen[offset] = decode_rule(message.value() or b"")
                    news.append((offset, rule))
            self._position = ends[0]
        if news:
            self.rules = self.rules.after(news)
        return self.rules

    def since(self, offset: int) -> list[Rule] | None:
        """Every rule after that offset, or None if compaction had removed one before it was read."""
        offsets = range(offset + 1, self.rules.offset + 1)
        if any(one not in self._seen for one in offsets):
            return None
        return [rule for one in offsets if (rule := self._seen[one])]


def read_rules(kafka: Kafka) -> Rules:
    with closing(RulesLog(kafka)) as log:
        return log.refresh()
