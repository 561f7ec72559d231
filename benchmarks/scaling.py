"""How the time and the memory of one review grow, from body in to body out, with no HTTP.

Run as a program, it sends a server the reviews in which two quantities could multiply.
"""

import base64
import copy
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonpatch
import orjson

from tests.testbed import costly_reviews as costly
from tests.testbed.documents import Object
from tests.testbed.large_reviews import JSON, PATIENCE, post
from tests.testbed.reviews import ACK, CONTROLLER, policy, request, review, rule_policy
from tests.testbed.usage import memory_mib
from tests.testbed.webhooks import Webhook
from webhook.admission.review import answer, parse_review
from webhook.core.cluster import ClusterCache
from webhook.core.rules import Policy
from webhook.server.run import calm_collector

Case = tuple[Policy, bytes]
SMALL, SMALL_SIZE = 8, 100
"""Ten times as many holds must fit an object."""
MAX_MIB, MAX_WAIT_SECONDS = 200, 1


def _owned(spec: Object, manager: str, operation: str, metadata: Object) -> Object:
    def fields(value: object) -> Object:
        return {f"f:{key}": fields(item) for key, item in value.items()} if isinstance(value, dict) else {}

    entry = {
        "manager": manager,
        "operation": operation,
        "apiVersion": "v1",
        "fieldsV1": fields({"spec": spec}),
    }
    return {"apiVersion": "v1", "metadata": metadata | {"managedFields": [entry]}, "spec": spec}


def _revert(
    chosen: Policy,
    git: Object,
    written: Object,
    user: str = CONTROLLER,
    resource: str = "widgets.example.com",
) -> Case:
    """The controller writes, and then Flux applies Git's version again."""
    applied = _owned(git, "kustomize-controller", "Apply", {"uid": "1"})
    changed = _owned(written, "controller", "Update", {"uid": "1"})
    response = answer(request(applied, changed, user, resource=resource), chosen, ClusterCache()).response
    stored = jsonpatch.apply_patch(changed, orjson.loads(base64.b64decode(response["patch"])))
    again = _owned(git, "kustomize-controller", "Apply", copy.deepcopy(stored["metadata"]))
    return chosen, review(request(stored, again, "flux", "kustomize-controller", resource)).encode()


def _elements(key: str) -> Callable[[int], Case]:
    def case(count: int) -> Case:
        git, written = ({"items": [{"name": f"n{n}", "weight": w} for n in range(count)]} for w in (1, 2))
        return _revert(rule_policy(f"spec.items[{key}].weight"), git, written)

    return case


def _references(count: int) -> Case:
    git = {"items": [{"port": n, "groupRef": {"from": {"name": f"n{n}"}}} for n in range(count)]}
    written = {"items": [{"port": n, "groupARN": f"arn:{n}"} for n in reversed(range(count))]}
    return _revert(policy(presets=["ack"]), git, written, ACK, "rules.elbv2.services.k8s.aws")


def _held_fields(count: int) -> Case:
    git, written = ({"keys": {f"k{n}": value for n in range(count)}} for value in (1, 2))
    return _revert(rule_policy("spec.keys.*"), git, written)


def _size(count: int) -> Case:
    bulk = {"bulk": {f"k{n}": {"text": "x" * 100, "number": n} for n in range(count)}}
    return _revert(rule_policy("spec.size"), bulk | {"size": 1}, bulk | {"size": 2})


def _seconds(cases: list[Case]) -> list[float]:
    """The least CPU time of many alternating tries."""
    best = [float("inf")] * len(cases)
    world, deadline = ClusterCache(), time.monotonic() + 6
    while time.monotonic() < deadline:
        for index, (chosen, body) in enumerate(cases):
            for _ in range(3):
                started = time.thread_time()
                answered = answer(parse_review(body), chosen, world)
                answered.encode()
                best[index] = min(best[index], time.thread_time() - started)
                assert "patch" in answered.response
    return best


def _peak_bytes(chosen: Policy, body: bytes) -> int:
    tracemalloc.start()
    try:
        answer(parse_review(body), chosen, ClusterCache()).encode()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def growth(sample: bytes) -> dict[str, list[float]]:
    """Return how many times the time and the memory grow. `sample` is a review that the presets patch."""
    calm_collector()
    tenfold = {
        "list elements, by key": _elements("name"),
        "list elements, by content": _elements("*"),
        "list elements, ACK's Refs": _references,
        "held fields": _held_fields,
    }
    found = {f"10 x the {name}": [make(SMALL), make(SMALL * 10)] for name, make in tenfold.items()}
    found["10 x the object size"] = [_size(SMALL_SIZE), _size(SMALL_SIZE * 10)]
    rules = [
        {"name": f"r{n}", "resources": [f"r{n}.example.com"], "keep": ["spec.x"], "of": "flagger"}
        for n in range(1000)
    ]
    presets = ["ack", "flagger", "kapp"]
    found["1,000 rules for other resources"] = [
        (policy(presets=presets, rules=each), sample) for each in ([], rules)
    ]
    return {
        name: [after / before for before, after in (_seconds(cases), [_peak_bytes(*each) for each in cases])]
        for name, cases in found.items()
    }


def _beside_small_ones(bodies: Iterable[bytes]) -> tuple[float, float, float, bool]:
    """Send these to a new server. Return the longest time, a small review's, peak MiB, and if any passed."""
    small = costly.overwritten(lambda size: {"size": size})

    def seconds(body: bytes) -> float:
        started = time.monotonic()
        post(server, body).raise_for_status()
        return time.monotonic() - started

    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(1) as pool:
        server = Webhook(Path(directory, "server"), costly.POLICY)
        try:
            with server.client() as http:
                sending, wait = pool.submit(lambda: max(map(seconds, bodies))), 0.0
                while not (wait and sending.done()):
                    started = time.monotonic()
                    http.post("/mutate", content=small, headers=JSON, timeout=PATIENCE).raise_for_status()
                    wait = max(wait, time.monotonic() - started)
                    time.sleep(0.01)
            output = server.process.output()
            passed = "allowed unchanged" in output or "damaged-holds" in output
            return sending.result(), wait, memory_mib(server.process.child.pid, "VmHWM"), passed
        finally:
            server.process.kill()


def main() -> int:
    rows: dict[str, Iterable[bytes]] = {name: [make(costly.FULL)] for name, make in costly.SHAPES.items()}
    rows["200 KB texts, 300 of each kind, all different"] = (
        make(f"k{n}".ljust(200_000, "x")) for n in range(300) for make in costly.DISTINCT.values()
    )
    print("| Review | Answer | Time | Slowest small review | Peak memory |\n" + "|---" * 5 + "|")
    failed = False
    for name, bodies in rows.items():
        took, wait, peak, passed = _beside_small_ones(bodies)
        outcome = "past a limit" if passed else "decided"
        print(f"| {name} | {outcome} | {took:.2f} s | {wait:.2f} s | {peak:.0f} MiB |", flush=True)
        failed |= wait > MAX_WAIT_SECONDS or peak > MAX_MIB
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
