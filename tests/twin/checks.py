"""The five points of "never worse than no webhook", and the promises that no comparison shows.

Each check yields what it finds wrong with one step, as the field concerned and a sentence.
"""

import json
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

from tests.testbed.deployers import kapp
from tests.testbed.documents import LAST_APPLIED, Object, annotations, content, merge_patch, merged
from tests.twin.fields import Path, lookup
from tests.twin.ledger import BYSTANDER, LEFT_BEHIND, LOST_CHANGE, STRANDING, Ledger
from tests.twin.side import GUEST, Answer, Side

Findings = Iterator[tuple[str, str]]
HELD = "fieldkeeper.io/held"
_FORCING = ("kustomize-controller", "helm-controller", "argocd-controller")
_INCIDENTAL = {
    HELD,
    "fieldkeeper.io/restored",
    "fieldkeeper.io/release",
    LAST_APPLIED,
    kapp.ASSOCIATION,
    *kapp.Kapp.bookkeeping,
}
_INCIDENTAL |= {
    "clusterIP",
    "clusterIPs",
    "nodePort",
    "ipFamilies",
    "ipFamilyPolicy",
    "internalTrafficPolicy",
}
_INCIDENTAL |= {"externalTrafficPolicy", "allocateLoadBalancerNodePorts"}
"""The webhook's and the tools' own records, and what the API server allocates or derives from a type."""


@dataclass
class Moment:
    """The twins just after a write."""

    bare: Side
    hooked: Side
    ledger: Ledger
    manifest: Object
    writer: str
    answers: tuple[Answer, Answer] = (Answer(), Answer())
    """Without the webhook, and with it."""
    alike: bool = True
    """What the answers depend on stood alike in both twins, or was the webhook's to look after."""
    settled: bool = False
    """The deployer and then the controller have each had their turn since the last change."""
    calm: bool = False
    """This is a deploy of an unchanged manifest, and only a controller has written since the last one."""
    disturbed: bool = False
    """The webhook is down or uninstalled, or the object has been restored."""
    uninstalled: bool = False

    def differences(self, point: str) -> Findings:
        """The fields that differ though no rule asks for it, and that `point` answers for."""
        for name, value in self.hooked.values.items():
            without = self.bare.values[name]
            if value != without and not self.ledger.allows(name, value):
                blame = self.ledger.ended.get(name, LOST_CHANGE) if without == self.ledger.git[name] else None
                if point == (blame or (LEFT_BEHIND if self.disturbed else BYSTANDER)):
                    git = self.ledger.git[name]
                    yield name, f"is {_show(value)}; with no webhook {_show(without)}; Git has {_show(git)}"


def no_refusal(now: Moment) -> Findings:
    without, answer = now.answers
    if answer.refusal and not without.refusal and now.alike:
        yield "", f"the {now.writer}'s write is refused: {answer.refusal}"
    elif answer.conflict and not without.conflict and now.alike:
        yield "", f"the {now.writer}'s apply meets a conflict"


def no_stranding(now: Moment) -> Findings:
    yield from now.differences(STRANDING)
    for name in unreturned(now.ledger, now.hooked):
        if is_due(name, now.ledger, now.bare):
            yield name, f"is not handed back: it stays {_show(now.hooked.values[name])}"


def no_lost_change(now: Moment) -> Findings:
    yield from now.differences(LOST_CHANGE)
    if now.settled:
        got, without = now.hooked.controller.behind(), now.bare.controller.behind()
        declared = {name: lookup(now.manifest, each.path) for name, each in now.ledger.fields.items()}
        if got and got != without == now.bare.controller.wanted(declared):
            yield "", f"behind the controller is {got}; with no webhook {without}"


def no_bystander_touched(now: Moment) -> Findings:
    yield from now.differences(BYSTANDER)
    without, answer = now.answers
    if now.writer == "third party" and now.alike and without.conflict and not answer.conflict:
        yield "", "a third party's apply misses the conflict that it would have met"
    # Under a rule for all labels and annotations, the third party's are the rule's too.
    if _entries(now.bare, GUEST) != _entries(now.hooked, GUEST) and not now.hooked.story.keeps_metadata:
        yield (
            "",
            f"a third party owns {_entries(now.hooked, GUEST)}; with no webhook {_entries(now.bare, GUEST)}",
        )
    if difference := merge_patch(_rest(now.bare), _rest(now.hooked)):
        yield "", f"what no step or rule names differs by {_show(difference)}"


def nothing_left_behind(now: Moment) -> Findings:
    yield from now.differences(LEFT_BEHIND)
    # Only a deployer that applies unforced may own a controller's value, and only while a record says so.
    recorded = HELD in annotations(now.hooked.live) and now.hooked.deployer.manager not in _FORCING
    for name, each in now.ledger.fields.items():
        if not _applies(now.hooked, each.path) or _applies(now.bare, each.path):
            continue
        claim = now.ledger.claims.get(name)
        if lookup(now.manifest, each.path) is None:
            # It has sent nothing since Git dropped the field, or has itself taken it over from a person.
            if name not in now.ledger.unsent and not each.taken:
                yield name, "is the deployer's, which does not declare it"
        elif (
            claim
            and claim.value == now.hooked.values[name] != now.ledger.git[name]
            # Flux takes a person's value over by itself, and reverts it in an outage as it would anyway.
            and not (recorded or name in now.ledger.returned or each.taken)
        ):
            yield name, "is the deployer's with the controller's value"
    if now.uninstalled:
        managers = [entry["manager"] for entry in now.hooked.live["metadata"].get("managedFields", [])]
        for name in [*managers, *annotations(now.hooked.live)]:
            if name.startswith(("fieldkeeper", "unverified-")) and name not in annotations(now.manifest):
                yield "", f"{name} outlives the uninstall"


def reverts_undone(now: Moment) -> Findings:
    for name, claim in now.ledger.claims.items():
        if claim.firm and now.hooked.values[name] != claim.value:
            yield name, f"is {_show(now.hooked.values[name])}, though the rule keeps {_show(claim.value)}"


def no_leak(now: Moment) -> Findings:
    """Whoever reads a Secret's metadata must not be able to confirm a guess, as they could with its uid."""
    live = now.hooked.live
    for name, each in now.ledger.fields.items() if live["kind"] == "Secret" else ():
        for guess in filter(None, [now.hooked.values[name], *each.git]):
            digest = blake2b((live["metadata"]["uid"] + json.dumps(guess)).encode(), digest_size=9).digest()
            if b64encode(digest).decode() in annotations(live).get(HELD, ""):
                yield name, "can be guessed from the metadata"


def peace(now: Moment) -> Findings:
    # kapp is made to send an object with references each time, so that a changed target is noticed.
    rechecks = now.hooked.story.two_forms and now.hooked.deployer.bookkeeping
    if now.calm and (now.hooked.changed_spec if rechecks else now.hooked.wrote):
        yield "", "a deploy that changes nothing is stored"


CHECKS = {
    "refusal": no_refusal,
    STRANDING: no_stranding,
    LOST_CHANGE: no_lost_change,
    BYSTANDER: no_bystander_touched,
    LEFT_BEHIND: nothing_left_behind,
    "revert": reverts_undone,
    "peace": peace,
    "leak": no_leak,
}


def unreturned(ledger: Ledger, hooked: Side) -> list[str]:
    """The fields that wait for a running webhook to hand them back."""
    return [
        name
        for name, claim in ledger.claims.items()
        if ledger.online and not ledger.reason and ledger.fields[name].urgent and not claim.given
        if hooked.values[name] == claim.value != ledger.git[name]
    ]


def is_due(name: str, ledger: Ledger, bare: Side) -> bool:
    """If the webhook cannot know Git's value, it is late only once the other twin has it."""
    return (name in ledger.owed and ledger.git[name] is not None) or bare.values[name] == ledger.git[name]


def _applies(side: Side, path: Path) -> bool:
    """Whether the deployer's Apply entry lists a field. Nobody lists the inside of an atomic value."""
    for entry in side.live["metadata"].get("managedFields", []):
        if (entry["manager"], entry["operation"]) == (side.deployer.manager, "Apply"):
            node = entry.get("fieldsV1")
            for step in path:
                node = next((below for key, below in (node or {}).items() if _names(key, step)), None)
            return node is not None
    return False


def _entries(side: Side, manager: str) -> list[Object]:
    entries = side.live["metadata"].get("managedFields", [])
    return [
        entry["fieldsV1"] for entry in entries if (entry["manager"], entry["operation"]) == (manager, "Apply")
    ]


def _names(key: str, step: str | Object) -> bool:
    if isinstance(step, dict):
        return key.startswith("k:") and step.items() <= json.loads(key[2:]).items()
    return key == f"f:{step}"


def _rest(side: Side) -> Object:
    rest = content(side.story.changed(side.neutral, dict.fromkeys(side.story.fields)))
    return _essential(merged(rest, {"metadata": None}) if side.story.keeps_metadata else rest)


def _essential(value: Any) -> Any:
    if isinstance(value, list):
        return [_essential(each) for each in value]
    if isinstance(value, dict):
        kept = {key: _essential(each) for key, each in value.items() if key not in _INCIDENTAL}
        return {key: each for key, each in kept.items() if each not in (None, {}, [])}
    return value


def _show(value: Any) -> str:
    return "absent" if value is None else json.dumps(value)
