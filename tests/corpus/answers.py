"""An answer as text, so that a change to it reads well in a diff."""

import base64
import hashlib
import json
from itertools import groupby
from pathlib import Path

from webhook.core.holds import HELD

ANSWERS = Path(__file__).with_name("answers.txt")
_WIDTH = 200


def as_text(reviews):
    lines = []
    for test, group in groupby(reviews, lambda review: review.test):
        lines.append(test)
        for number, review in enumerate(group, 1):
            lines += _lines(number, review)
    return "\n".join(lines) + "\n"


def _lines(number, review):
    """The digest stands for the response's exact bytes. What follows it says what is in them."""
    answered, sent = review.replay(), json.loads(review.request)["object"]
    if answered.error:
        raise answered.error
    reasons = {" ".join(str(each) for each in reason if each) for reason in answered.decision.reasons}
    digest = hashlib.sha256(answered.encode()).hexdigest()[:8]
    details = [*sorted(reasons), *_patch(answered.response, sent, answered.decision.result)]
    return [f" {number} {answered.decision.writer} {digest}", *(f"   {line[:_WIDTH]}" for line in details)]


def _patch(response, sent, result):
    for operation in json.loads(base64.b64decode(response.get("patch", "W10="))):
        path = operation["path"]
        if not path.startswith("/metadata/managedFields") and not path.endswith(HELD.replace("/", "~1")):
            value = json.dumps(operation.get("value", ""), separators=(",", ":"))
            yield f"{operation['op']} {path} {'' if HELD in value else value}".removesuffix('""').rstrip()
    for describe in (_held, _owners):
        before, after = set(describe(sent)), set(describe(result))
        yield from (f"- {line}" for line in sorted(before - after))
        yield from (f"+ {line}" for line in sorted(after - before))


def _held(obj):
    text = (obj["metadata"].get("annotations") or {}).get(HELD, "{}")
    try:
        document = json.loads(text)
        holds = document.pop("holds", {}).items()
        lines = [f"hold {at} {' '.join(key for key in hold if key != 'stored')}" for at, hold in holds]
        return lines + [f"{key} {value}" for key, value in document.items() if key != "v"]
    except (ValueError, AttributeError, TypeError):
        return [f"damaged {text}"]


def _owners(obj):
    def leaves(fields, at):
        for step, child in fields.items():
            yield from leaves(child, f"{at}.{step[2:]}") if child else [f"{at}.{step[2:]}"]

    for entry in obj["metadata"].get("managedFields") or ():
        yield from leaves(entry.get("fieldsV1") or {}, f"{entry.get('manager')} ({entry.get('operation')}) ")
