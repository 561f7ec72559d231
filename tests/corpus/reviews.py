"""The recorded reviews: their file, and the World that answers as it did then."""

import json
import lzma
from dataclasses import dataclass
from functools import cache, partialmethod
from pathlib import Path

from webhook.admission.review import Answer, answer
from webhook.core.references import References
from webhook.core.world import Sighting, World
from webhook.policy import parse_policy

REVIEWS = Path(__file__).with_name("reviews.jsonl.xz")
DIRECTORY = "FIELDKEEPER_TEST_RECORDINGS"
"""The variable that tells the recorder where to write."""

_policy = cache(parse_policy)


def exists_question(condition, *subject):
    return " ".join(["exists", condition.resource, *(path.text for path in condition.name), *subject])


def identifiers_question(references, *subject):
    return " ".join(["identifiers", *subject])


def other_question(name, *arguments):
    about = (getattr(each, "resource", each) for each in arguments if not isinstance(each, References))
    return " ".join([name, *about])


class RecordedWorld(World):
    """What was not asked when the review was recorded is not known."""

    def __init__(self, answers):
        self._answers = answers

    def exists(self, *question):
        return self._answers.get(exists_question(*question))

    def identifiers(self, *question):
        found = self._answers.get(identifiers_question(*question))
        return None if found is None else frozenset(found)

    def _recall(self, *question):
        return self._answers.get(other_question(*question))

    target = partialmethod(_recall, "target")
    ended_lately = partialmethod(_recall, "ended_lately")
    may_scale = partialmethod(_recall, "may_scale")
    now = partialmethod(_recall, "now")
    shadow = partialmethod(_recall, "shadow")

    def sighting(self, *question):
        seen = self._recall("sighting", *question)
        return seen and Sighting(frozenset(seen[0]), seen[1])


@dataclass(frozen=True)
class Review:
    test: str
    policy: str
    request: str
    """An AdmissionReview's `request`, as JSON."""
    world: dict

    def arguments(self):
        return json.loads(self.request), _policy(self.policy), RecordedWorld(self.world)

    def replay(self) -> Answer:
        return answer(*self.arguments())


def read(lines):
    return [Review(**json.loads(line)) for line in lines]


@cache
def load(path=REVIEWS):
    with lzma.open(path, "rt", encoding="utf-8") as file:
        return read(file)


def save(reviews, path=REVIEWS):
    with lzma.open(path, "wt", encoding="utf-8", preset=9) as file:
        file.writelines(json.dumps(vars(each)) + "\n" for each in reviews)
