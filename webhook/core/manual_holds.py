"""Manual holds: for a time, what members of some groups write on one object is kept against every deployer.

`fieldkeeper hold` asks by a write of its own, of which nothing is stored but the webhook's record among the
holds. While that is open the object has one more rule, whose paths are whatever members change. Once it has
ended the rule's condition fails, and the next deploy takes the record and its holds away.

- Removing a label or annotation is not held, because deployers track an object by them.
- Taking a hold again sets a new end and reason, and never narrows the paths. Until the next deploy, it also
  takes up the edits of a hold that has ended.
- Another person's edit of a held field lands, and ends the hold on that field alone. In audit mode no hold
  can be taken.
- Client-side Helm sends only what the chart has changed, so it does not bring Git's value back to a custom
  resource when the hold ends.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import orjson

from webhook.core.annotations import annotated
from webhook.core.changed_fields import changed_addresses
from webhook.core.decision import Cause, Outcome, Reason, Request
from webhook.core.holds import HOLD, HOLD_MANAGER, RELEASE, timestamp
from webhook.core.paths import Path, PathError, is_within, overlap, parse
from webhook.core.review import Operation, Review, once, reason
from webhook.core.rules import MANUAL, Rule
from webhook.core.values import Json, annotation, lookup, same_but_for

MAX_FIELDS = 64
MAX_PATHS = 32
MAX_REASON = 200
_MAX_BYTES = 4096
_COUNT = parse("spec.replicas")


class Refused(Exception):
    pass


def unwrapped(request: Request) -> Request:
    """Turn the write that asks for a hold into one that changes nothing, but for an earlier one's release."""
    if request.field_manager != HOLD_MANAGER or request.old is None or request.subresource:
        return request
    asked = annotation(request.new, HOLD)
    if asked is None or not same_but_for([HOLD], request.old, request.new):
        return request
    old = annotated(
        request.old, RELEASE, "\n".join(each for each in _marks(request.old) if each != MANUAL) or None
    )
    return request._replace(old=old, new=dict(old), asked=asked)


def _marks(obj: Json) -> list[str]:
    return (annotation(obj, RELEASE) or "").splitlines()


def refusal(review: Review) -> Reason | None:
    try:
        if review.request.asked is not None:
            _granted(review)
    except Refused as error:
        return Reason(Outcome.DENIED, Cause.MANUAL, MANUAL, detail=str(error))
    return None


def _offer(review: Review) -> Rule | None:
    return next((rule for rule in review.rules.enforced if rule.manual), None)


def _granted(review: Review) -> dict[str, str]:
    request, offer = review.request, _offer(review)
    if offer is None:
        audited = any(rule.manual for rule in review.rules.audited)
        raise Refused(
            f"the policy's {MANUAL} " + ("is in audit mode" if audited else "does not cover this object")
        )
    if not is_member(review, offer):
        raise Refused(f"{request.user} is in none of the groups that may take one: {offer.of_label}")
    seconds, why, paths = _read(request.asked or "")
    if seconds > offer.longest:
        raise Refused(f"the policy allows {offer.longest_label} at most")
    if is_open(review, stored := review.holds.manual):  # It is extended, and never narrowed.
        paths = [*stored["paths"].splitlines(), *paths] if paths and stored.get("paths") else []
    if len(paths := [*dict.fromkeys(paths)]) > MAX_PATHS:
        raise Refused(f"it takes {MAX_PATHS} paths at most")
    times = {"since": timestamp(review.now()), "until": timestamp(review.now() + seconds)}
    record = {"account": request.user, "reason": why, "paths": "\n".join(paths)} | times
    return {key: text for key, text in record.items() if text}


def _read(text: str) -> tuple[int, str, list[str]]:
    with suppress(orjson.JSONDecodeError, PathError):
        match orjson.loads(text) if len(text.encode()) <= _MAX_BYTES else None:
            case {"seconds": int(seconds), "reason": str(why), "paths": list(paths)}:
                texts = [each for each in (why, *paths) if type(each) is str and each.isprintable()]
                if seconds > 0 and 0 < len(why) <= MAX_REASON and len(texts) > len(paths):
                    return seconds, why, [parse(path).text for path in paths]
    raise Refused(f"the request is malformed, or longer than {_MAX_BYTES:,} bytes; use fieldkeeper hold")


def is_member(review: Review, rule: Rule) -> bool:
    return rule.of[0].is_user(review.request.user, review.request.groups)


def is_open(review: Review, record: Mapping[str, str]) -> bool:
    """Whatever a record says, it lasts no longer than the policy allows now."""
    longest = max((rule.longest for rule in review.policy.rules_for(review.request.resource)), default=0)
    now = review.now()
    in_time = timestamp(now - longest) <= record.get("since", "") <= timestamp(now + 60)  # Clocks differ.
    return longest > 0 and in_time and timestamp(now) < record.get("until", "")


@once
def next_record(review: Review) -> Mapping[str, str]:
    """Return the record after this write, and with it the verdict on whether the hold is open."""
    stored = review.holds.manual
    if review.request.asked is not None:
        return _granted(review)
    if not stored:
        return stored
    # Of the release annotation, only what somebody adds now is meant for this hold. The webhook marks too.
    was, now = _marks(review.stored), _marks(review.sent)
    added = [] if review.writer.deployer else [each for each in now if each not in was]
    if is_open(review, stored) and MANUAL not in (*was, *now) and "*" not in added:
        released = [] if review.is_deploy else [*stored.get("released", "").splitlines(), *added]
        record = {**stored, "released": "\n".join(dict.fromkeys(released))}
        return {key: text for key, text in record.items() if text}
    if review.is_deploy:
        return {}
    ended = stored.get("ended") or min(stored.get("until", ""), timestamp(review.now()))
    return {key: text for key, text in stored.items() if key != "until"} | {"ended": ended}


def with_own_rule(review: Review) -> Review:
    offer = _offer(review)
    if offer is None or review.operation in (Operation.SCALE, Operation.CREATE):
        return review
    if not (rules := rules_of(review, offer))[1:]:
        return review
    names = review.writer.names | ({MANUAL} if _writes_by_hand(review, offer) else set())
    return replace(
        review,
        rules=review.rules._replace(enforced=(*review.rules.enforced, rules[1])),
        writer=review.writer._replace(names=names),
        manual=next_record(review),
    )


def rules_of(review: Review, offer: Rule) -> list[Rule]:
    """The offer itself keeps nothing. It stays, so that nobody can plant holds for a record to come."""
    record = next_record(review)
    if not (record or review.holds.manual):
        return [offer]
    paths = [*_parsed(_held(review)), *_newly_changed(review, offer)][:MAX_FIELDS]
    if type(lookup(review.stored, _COUNT.leading_keys)) is int and _covers(
        record or review.holds.manual, _COUNT
    ):
        paths.append(_COUNT)
    return [offer, replace(offer, paths=tuple(dict.fromkeys(paths)), withdrawn="until" not in record)]


def _writes_by_hand(review: Review, offer: Rule) -> bool:
    """A member's client-side `kubectl apply` is a hotfix, where another tool deploys the object."""
    if "until" not in next_record(review) or not is_member(review, offer):
        return False
    others = (m for m in review.managed.before if review.is_deployers(m) and not m.name.startswith("kubectl"))
    return not review.writer.deployer or (
        review.writer.manager == "kubectl-client-side-apply" and any(others)
    )


def _held(review: Review) -> list[str]:
    return [address for address, hold in review.holds.holds.items() if hold.of == MANUAL]


@once
def _newly_changed(review: Review, offer: Rule) -> list[Path]:
    if not _writes_by_hand(review, offer):
        return []
    held = _held(review)
    changed = [at for at in changed_addresses(review) if not any(is_within(at, each) for each in held)]
    return [path for path in _parsed(changed) if _covers(next_record(review), path)]


def _parsed(addresses: list[str]) -> Iterator[Path]:
    for address in addresses:
        with suppress(PathError):
            yield parse(address.removeprefix("."))


def _covers(record: Mapping[str, str], path: Path) -> bool:
    named = record.get("paths", "").splitlines()
    return not named or any(overlap(path, each) for each in _parsed(named))


def said(review: Review) -> Iterator[Reason]:
    """Yield that the hold is taken or has ended, and what it has no room for."""
    was, now = review.holds.manual, review.manual
    offer = _offer(review) if was or now else None
    if offer and review.request.asked is not None:
        detail = f"{now['account']} until {now['until']}: {now['reason']}"
        yield Reason(Outcome.HELD, Cause.MANUAL, MANUAL, detail=detail)
    elif offer and "until" in was and "until" not in now and review.operation is Operation.UPDATE:
        how = "was released" if is_open(review, was) else "has expired"
        yield Reason(Outcome.ENDED, Cause.MANUAL, MANUAL, detail=f"{was.get('account')} {how}")
    if offer and now:
        for path in _newly_changed(review, offer)[max(MAX_FIELDS - len(_held(review)), 0) :][:1]:
            yield reason(Outcome.WARNED, Cause.TOO_MANY, offer, path.text)
