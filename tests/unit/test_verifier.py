"""What the verifier makes of an API server that is slow, busy or of two minds."""

import asyncio
import json

import pytest

from tests.testbed.reviews import CONTROLLER, admitted, patched, request, respond, rule_policy
from webhook.cluster.client import ApiError
from webhook.server.reviewer import Reviewer
from webhook.server.trials import Trials
from webhook.server.verifier import Verifier

RESOURCE = "ranges.example.com"
RACE = ApiError(409, 'Operation cannot be fulfilled on ranges.example.com "a": the object has been modified')
NO_RIGHT = ApiError(403, 'ranges.example.com "a" is forbidden: User "f" cannot update resource "ranges"')
NEVER = object()


def invalid(*fields):
    error = ApiError(422, f'Range.example.com "a" is invalid: {fields}')
    error.fields = fields
    return error


def denied(message, status=400):
    return ApiError(status, f'admission webhook "guard.example.com" denied the request: {message}')


class Server:
    """Gives its answers in turn, or asks a function of the trial's spec."""

    def __init__(self, *answers):
        self.answers, self.paths, self.allowances, self.close = list(answers), [], [], None

    async def try_update(self, path, body, manager, seconds):
        self.paths.append(path)
        self.allowances.append(seconds)
        first = self.answers[0]
        answer = first(json.loads(body)["spec"]) if callable(first) else self.answers.pop(0)
        if answer is NEVER:
            await asyncio.Event().wait()
        elif answer:
            raise answer


def ranges(**spec):
    return {"metadata": {"namespace": "shop", "uid": "u", "resourceVersion": "1"}, "spec": spec}


class Bench:
    def __init__(self, *answers, git=None, tuned=None):
        self.git, tuned = git or {"low": 1}, tuned or {"low": 8}
        self.server = Server(*answers)
        policy = rule_policy(*(f"spec.{key}" for key in tuned), resource=RESOURCE)
        self.reviewer = Reviewer(policy, Verifier(Trials(self.server)))
        first = request(ranges(**self.git, high=10), ranges(**tuned, high=10), CONTROLLER, resource=RESOURCE)
        self.stored = admitted(self.reviewer, first)

    def request(self, **change):
        return request(self.stored, ranges(**self.git | {"high": 10} | change), "ci", "helm", RESOURCE)

    async def deploy(self, high, timeout=30, **more):
        asked = self.request(high=high) | {"name": "a"} | more
        response = await respond(self.reviewer, asked, b"timeout=%ds" % timeout)
        told = str(response.get("warnings"))
        said = [word for word in ("would refuse", "could not be tried") if word in told]
        return patched(asked, response)["spec"]["low"], *said


KEPT, REFUSED, UNTRIED, SILENT = (8,), (1, "would refuse"), (1, "could not be tried"), (1,)
UNANSWERED = [*(ApiError(status, "no") for status in (0, 401, 404, 429, 500, 504)), RuntimeError()]


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ([None], KEPT),
        ([invalid("spec"), None], REFUSED),
        ([invalid("spec"), ApiError(429, "later")], REFUSED),
        ([invalid("spec"), denied("only Flux may write here")], REFUSED),
        *(([denied("no", status), None], REFUSED) for status in (400, 404, 409, 429, 500)),
        ([denied(str(NO_RIGHT), 403), None], REFUSED),
        ([invalid("spec"), invalid("spec")], KEPT),
        ([invalid("spec", "kind"), invalid("kind")], SILENT),
        ([denied("not 8"), denied("not you")], REFUSED),
        ([denied("not you")] * 2, UNTRIED),
        ([RACE], SILENT),
        ([NO_RIGHT], KEPT),
        *(([error], UNTRIED) for error in UNANSWERED),
    ],
)
def test_what_each_answer_leads_to(answers, expected):
    bench = Bench(*answers)
    assert asyncio.run(bench.deploy(5)) == expected
    assert bench.server.paths == ["/apis/example.com/v1/namespaces/shop/ranges/a"] * len(answers)


def test_a_pure_revert_is_tried_each_time_and_stands_with_no_answer():
    bench = Bench(None, *UNANSWERED, denied("no"), None)
    assert [asyncio.run(bench.deploy(10)) for _ in range(9)] == [KEPT] * 8 + [REFUSED]


def test_one_refusal_by_rbac_spares_the_next_trials():
    bench = Bench(NO_RIGHT)
    assert [asyncio.run(bench.deploy(10)) for _ in range(3)] == [KEPT] * 3
    assert len(bench.server.paths) == 1


def test_a_slow_trial_leaves_a_third_of_the_timeout_and_holds_up_no_other_review():
    async def play():
        slow = asyncio.create_task(bench.deploy(5, timeout=1))
        await asyncio.sleep(0)
        assert await bench.deploy(10) == KEPT and not slow.done()
        assert await slow == UNTRIED
        assert 0 < bench.server.allowances[0] <= 2 / 3

    bench = Bench(NEVER, None)
    asyncio.run(play())


@pytest.mark.parametrize("at_fault", [["f0"], ["f39"], ["f3", "f4"], [f"f{n}" for n in range(40)]])
def test_only_the_fields_at_fault_are_let_go(at_fault):
    git, tuned = ({f"f{n}": value for n in range(40)} for value in (1, 8))
    bench = Bench(lambda spec: any(spec[key] == 8 for key in at_fault) and denied("no"), git=git, tuned=tuned)
    result = admitted(bench.reviewer, bench.request())
    assert [key for key in git if result["spec"][key] == 1] == at_fault
    assert len(bench.server.paths) <= 18


def test_a_field_that_needs_a_later_one_stays():
    git, tuned = {"low": 1, "max": 10, "size": 1}, {"low": 20, "max": 30, "size": 7}
    bench = Bench(lambda s: (s["size"] > 5 or s["low"] > s["max"]) and denied(s), git=git, tuned=tuned)
    assert admitted(bench.reviewer, bench.request())["spec"] == tuned | {"size": 1, "high": 10}


@pytest.mark.parametrize("answer", [ApiError(504, "no"), NEVER])
def test_with_no_answer_an_independent_field_stays(answer):
    bench = Bench(answer, git={"low": 1, "replicas": 1}, tuned={"low": 8, "replicas": 8})
    asked = bench.request(high=5)
    result = patched(asked, asyncio.run(respond(bench.reviewer, asked, b"timeout=1s")))
    assert result["spec"] == {"low": 1, "replicas": 8, "high": 5}


@pytest.mark.parametrize("odd", [{"annotations": [{"name": "a"}], "limit": 1}, ["a"], "a"])
def test_a_spec_may_have_a_metadata_of_its_own(odd):
    bench = Bench(None, ApiError(504, "no"))
    assert admitted(bench.reviewer, bench.request(metadata=odd))["spec"]["low"] == 8
    assert admitted(bench.reviewer, bench.request(metadata=odd))["spec"]["low"] == 1


def test_a_merge_that_etcd_would_not_store_is_let_go():
    bench = Bench(lambda spec: None, tuned={"low": "x" * 800_000})
    assert admitted(bench.reviewer, bench.request(high="y" * 600_000))["spec"]["low"] != 1
    assert admitted(bench.reviewer, bench.request(high="y" * 800_000))["spec"]["low"] == 1


@pytest.mark.parametrize(
    "odd",
    [{"name": ".."}, {"resource": {"group": "example.com", "resource": "ranges", "version": "../../v1"}}],
)
def test_a_review_cannot_aim_a_trial_elsewhere(odd):
    bench = Bench()
    assert asyncio.run(bench.deploy(5, **odd)) == KEPT
    assert not bench.server.paths


@pytest.mark.parametrize("version", [None, "", "0"])
def test_no_trial_goes_without_the_version_that_it_is_for(version):
    bench = Bench()
    bench.stored["metadata"]["resourceVersion"] = version
    assert asyncio.run(bench.deploy(5)) == KEPT
    assert not bench.server.paths


def test_its_own_trial_is_left_alone_and_a_real_write_under_that_name_is_not():
    bench, forged = Bench(), ranges(low=1)
    forged["metadata"]["annotations"] = {"fieldkeeper.io/held": "{}"}
    asked = request(ranges(low=1), forged, "someone", "fieldkeeper-trial", RESOURCE)
    assert "patch" not in asyncio.run(respond(bench.reviewer, asked | {"dryRun": True}))
    assert "patch" in asyncio.run(respond(bench.reviewer, asked))
