"""`--verify-merges` with an API server that is slow, busy or of two minds."""

import asyncio
import base64
import json
import threading

import jsonpatch
import pytest
import yaml

from tests.testbed.reviews import CONTROLLER, request, review
from webhook.cluster.client import ApiError
from webhook.policy import parse_policy
from webhook.server.reviewer import Reviewer
from webhook.server.verifier import Verifier

RULE = {"name": "low", "resources": ["ranges.example.com"], "keep": ["spec.low"], "of": "operator"}
POLICY = {"presets": [], "writers": {"operator": {"users": [CONTROLLER]}}, "rules": [RULE]}
RANGES = {"group": "example.com", "version": "v1", "resource": "ranges"}
RACE = ApiError(409, 'Operation cannot be fulfilled on ranges.example.com "a": the object has been modified')


def invalid(*fields):
    error = ApiError(422, f"{fields} is invalid")
    error.fields = fields
    return error


class Server:
    def __init__(self, *answers):
        self.answers, self.paths, self.allowances = list(answers), [], []

    def try_update(self, path, body, manager, seconds):
        self.paths.append(path)
        self.allowances.append(seconds)
        answer = self.answers.pop(0)
        if isinstance(answer, Exception):
            raise answer
        if answer:
            answer.wait(60)


def ranges(low, high):
    return {"metadata": {"namespace": "shop", "uid": "u"}, "spec": {"low": low, "high": high}}


def patched(obj, reply):
    response = json.loads(reply)["response"]
    return jsonpatch.apply_patch(obj, json.loads(base64.b64decode(response.get("patch", "W10="))))


class Bench:
    def __init__(self, *answers):
        document = {"apiVersion": "fieldkeeper.io/v1", "kind": "Policy", **POLICY}
        self.server = Server(*answers)
        self.reviewer = Reviewer(parse_policy(yaml.safe_dump(document)), Verifier(self.server))
        first = request(ranges(1, 10), ranges(8, 10), CONTROLLER) | {"resource": RANGES}
        self.stored = patched(ranges(8, 10), asyncio.run(self.answer(first)))

    async def answer(self, asked, query=b""):
        async def run(work):
            return work(review(asked).encode())

        return (await self.reviewer.review(run, query)).body

    async def deploy(self, high, timeout=30, **more):
        asked = request(self.stored, ranges(1, high), "ci", "helm") | {"resource": RANGES, "name": "a"} | more
        reply = await self.answer(asked, b"timeout=%ds" % timeout)
        return patched(ranges(1, high), reply)["spec"]["low"], "would refuse" in reply.decode()


KEPT, GIVEN_UP, SILENT = (8, False), (1, True), (1, False)


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ([None], KEPT),
        ([invalid("spec"), None], GIVEN_UP),
        ([invalid("spec"), ApiError(429, "later")], GIVEN_UP),
        ([invalid("spec"), ApiError(403, "only Flux may write here")], GIVEN_UP),
        ([ApiError(400, "admission webhook denied the request"), None], GIVEN_UP),
        ([invalid("spec"), invalid("spec")], KEPT),
        ([invalid("spec", "kind"), invalid("kind")], SILENT),
        ([ApiError(422, "not you, at 8"), ApiError(422, "not you, at 1")], KEPT),
        ([ApiError(409, "a webhook's conflict")] * 2, KEPT),
        ([RACE], SILENT),
        ([ApiError(403, 'User "f" cannot update resource "ranges"')], KEPT),
        *(([ApiError(status, "no")], KEPT) for status in (0, 401, 404, 429, 500, 504)),
        ([RuntimeError()], KEPT),
    ],
)
def test_what_each_answer_leads_to(answers, expected):
    bench = Bench(*answers)
    assert asyncio.run(bench.deploy(5)) == expected
    assert bench.server.paths == ["/apis/example.com/v1/namespaces/shop/ranges/a"] * len(answers)


def test_a_slow_trial_takes_half_of_the_timeout_and_holds_up_no_other_review():
    async def play():
        slow = asyncio.create_task(bench.deploy(5, timeout=4))
        while not bench.server.allowances:
            await asyncio.sleep(0.01)
        assert await bench.deploy(10) == KEPT and not slow.done()
        assert await asyncio.wait_for(slow, 30) == KEPT
        assert 0 < bench.server.allowances[0] <= 2

    answered = threading.Event()
    bench = Bench(answered)
    asyncio.run(play())
    answered.set()


@pytest.mark.parametrize("odd", [{"name": ".."}, {"resource": RANGES | {"version": "../../api/v1"}}])
def test_a_review_cannot_aim_a_trial_elsewhere(odd):
    bench = Bench()
    assert asyncio.run(bench.deploy(5, **odd)) == KEPT
    assert not bench.server.paths


def test_its_own_trial_is_left_alone_and_a_real_write_under_that_name_is_not():
    bench, forged = Bench(), ranges(1, 10)
    forged["metadata"]["annotations"] = {"fieldkeeper.io/held": "{}"}
    asked = request(ranges(1, 10), forged, "someone", "fieldkeeper-trial") | {"resource": RANGES}
    assert b"patch" not in asyncio.run(bench.answer(asked | {"dryRun": True}))
    assert b"patch" in asyncio.run(bench.answer(asked))
