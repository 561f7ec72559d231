"""Small policies and AdmissionReviews, made with no API server."""

import asyncio
import base64
import copy
import json
import time

import jsonpatch

from webhook.policy import parse_policy

CONTROLLER = "system:serviceaccount:mesh:operator"
ACK = "system:serviceaccount:ack-system:ack-ecs-controller"


def policy(**keys):
    document = {"apiVersion": "fieldkeeper.io/v1", "kind": "Policy", "presets": [], **keys}
    return parse_policy(json.dumps(document))


def rule_policy(*keep, resource="widgets.example.com", **keys):
    rule = {"name": "test", "resources": [resource], "keep": list(keep), "of": "operator", **keys}
    return policy(writers={"operator": {"users": [CONTROLLER]}}, rules=[rule])


def request(old, new, user, manager="", resource="widgets.example.com"):
    plural, _, group = resource.partition(".")
    return {
        "uid": "7",
        "operation": "UPDATE" if old else "CREATE",
        "resource": {"group": group, "version": "v1", "resource": plural},
        "namespace": "shop",
        "name": "web",
        "userInfo": {"username": user},
        "options": {"fieldManager": manager} if manager else {},
        "object": copy.deepcopy(new),
        "oldObject": copy.deepcopy(old),
    }


def review(asked):
    return json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": asked})


async def respond(reviewer, asked, query=b""):
    """The response of a server's reviewer, with no HTTP."""

    async def run(work):
        return work(review(asked).encode())

    return json.loads((await reviewer.review(run, time.perf_counter(), query)).body)["response"]


def patched(asked, response):
    return jsonpatch.apply_patch(asked["object"], json.loads(base64.b64decode(response.get("patch", "W10="))))


def admitted(reviewer, asked):
    return patched(asked, asyncio.run(respond(reviewer, asked)))
