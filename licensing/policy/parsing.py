"""Makes one policy of a file and those that it extends."""

from dataclasses import replace

from licensestream.licensing.policy.decisions import Policy
from licensestream.licensing.policy.layers import MAX_PATTERNS, Layer, Rules, check_term, parse_layer, suggestion
from licensestream.licensing.policy.locks import Budget, check_rules, permitted
from licensestream.licensing.policy.tiers import Selection, Tiers

__all__ = ["MAX_CHAIN", "BadPolicy", "check_term", "parse_policies", "parse_policy", "suggestion"]

MAX_CHAIN = 16


class BadPolicy(ValueError):
    """`number` is the place of the faulty text in its chain."""

    def __init__(self, number: int, cause: str) -> None:
        super().__init__(cause)
        self.number = number


def _replaced(above: Rules, rules: Rules) -> Rules:
    """Each table that `rules` has takes the place of the one above."""
    allow, warn, deny = rules.tiers
    tiers = Tiers(
        allow if "allow" in rules.given else above.tiers.allow - warn - Selection(classes=deny.classes),
        warn if "warn" in rules.given else above.tiers.warn - allow - deny,
        deny if "deny" in rules.given else above.tiers.deny - warn,
    )
    return Rules(tiers, rules.unknown or above.unknown, above.given | rules.given)


def _with(policy: Policy, rules: Rules) -> Policy:
    allow, warn, deny = rules.tiers
    return replace(policy, allow=allow, warn=warn, deny=deny, unknown=rules.unknown or policy.unknown)


def _added(policy: Policy, base: Policy, rules: Rules) -> Policy:
    """`policy`, with the rules of `base` and these on top."""
    policy = replace(policy, unknown=base.unknown, floor=next(iter(base.locked), None))
    return _with(policy, rules._replace(tiers=base.tiers.under(rules.tiers)))


def _plain(base: Policy, layer: Layer) -> Policy:
    """All but the rules on licences."""
    inherited = tuple(replace(waiver, inherited=True) for waiver in base.exceptions)
    return Policy(
        ignore=tuple(dict.fromkeys(base.ignore + layer.ignore)),
        private=tuple(dict.fromkeys(base.private + layer.private)),
        exceptions=inherited + permitted(layer, base.locked),
        unread=layer.unread or base.unread,
        unrestored="deny" if (layer.unrestored or base.unrestored) == "deny" else "warn",
        lock=layer.lock,
    )


def _first(layer: Layer) -> Policy:
    plain = _plain(Policy(), layer)
    rules = _replaced(Rules(plain.tiers, None, frozenset()), layer.rules)
    apart = layer.development and _with(plain, _replaced(rules, layer.development))
    return replace(_with(plain, rules), development=apart)


def _extended(base: Policy, layer: Layer, budget: Budget) -> Policy:
    apart = _replaced(layer.rules, layer.development) if layer.development else layer.rules
    if locked := base.locked:
        check_rules(layer.rules, locked[0], budget)
        if layer.development or locked[0].development:
            check_rules(apart, locked[0].of("development"), budget, layer.development, " for development")
    plain = _plain(base, layer)
    development = _added(plain, base.of("development"), apart) if layer.development or base.development else None
    return replace(_added(plain, base, layer.rules), development=development)


def _next(base: Policy | None, text: str, budget: Budget) -> Policy:
    layer = parse_layer(text)
    if layer.extends and not base:
        cure = "Give the bundle that `licensestream policy` prints in its place."
        raise ValueError(f"it has the key extends, and no file or address is read for an uploaded policy. {cure}")
    if base and not layer.extends:
        raise ValueError("it comes after a base, but lacks the key extends. Run `licensestream policy` again.")
    policy = _extended(base, layer, budget) if base else _first(layer)
    if max(len(policy.ignore), len(policy.private)) > MAX_PATTERNS:
        raise ValueError(f"with its bases, ignore or private has more than {MAX_PATTERNS} patterns. Join some with *.")
    for package, waivers in policy.waivers.items():  # Each is tried on every version of its package.
        if len(waivers) > MAX_PATTERNS:
            whose = "with wildcards" if package == "*" else f"for {package[:100]}"
            raise ValueError(f"it has more than {MAX_PATTERNS} exceptions {whose}. Join some.")
    return policy


def parse_policy(text: str) -> Policy:
    return _next(None, text, Budget())


def parse_policies(texts: tuple[str, ...]) -> Policy:
    """A policy after those that it extends, as `Policy.texts` has them. It reads no file and no address."""
    if len(texts) > MAX_CHAIN:
        raise BadPolicy(len(texts) - 1, f"it is a chain of more than {MAX_CHAIN} policies. Join some.")
    policy, budget = None, Budget()
    for number, text in enumerate(texts):
        try:
            policy = _next(policy, text, budget)
        except ValueError as error:
            raise BadPolicy(number, str(error)) from None
    return replace(policy, texts=texts) if policy else Policy()
