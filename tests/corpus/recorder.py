"""A pytest plugin that writes down each review that the tests cause; as a program, a server that does."""

import json
import os
from functools import partialmethod
from importlib import import_module
from pathlib import Path

import webhook.admission.review
import webhook.policy
from tests.corpus.reviews import DIRECTORY, exists_question, identifiers_question, other_question
from webhook.__main__ import main
from webhook.core.world import Sighting, World

_CURRENT_TEST = "FIELDKEEPER_TEST_CURRENT"
"""Names a file, since a server outlives the test that started it."""


class _ListeningWorld(World):
    def __init__(self, world):
        self._world, self.answers = world, {}

    def exists(self, *question):
        return self.answers.setdefault(exists_question(*question), self._world.exists(*question))

    def identifiers(self, *question):
        found = self._world.identifiers(*question)
        self.answers[identifiers_question(*question)] = None if found is None else sorted(found)
        return found

    def _ask(self, name, *question):
        found = getattr(self._world, name)(*question)
        plain = [sorted(found.identifiers), found.sure] if isinstance(found, Sighting) else found
        self.answers[other_question(name, *question)] = plain
        return found

    target = partialmethod(_ask, "target")
    ended_lately = partialmethod(_ask, "ended_lately")
    may_scale = partialmethod(_ask, "may_scale")
    sighting = partialmethod(_ask, "sighting")
    now = partialmethod(_ask, "now")
    shadow = partialmethod(_ask, "shadow")


def _as_asked(request):
    plural, _, group = request.resource.partition(".")
    return {
        "uid": "1",
        "operation": "CREATE" if request.old is None else "UPDATE",
        "resource": {"group": group, "resource": plural},
        "subResource": request.subresource,
        "namespace": request.namespace,
        "name": request.name,
        "userInfo": {"username": request.user, "groups": request.groups},
        "options": {"fieldManager": request.field_manager},
        "object": request.new,
        "oldObject": request.old,
    }


def _listen():
    parse, decide = webhook.policy.parse_policy, webhook.admission.review.decide

    def parse_and_remember(content, *source):
        policy = parse(content, *source)
        policy.text = content if isinstance(content, str) else content.decode(errors="replace")
        return policy

    def decide_and_record(request, policy, world, let_go=None):
        if let_go:
            return decide(request, policy, world, let_go)
        world = _ListeningWorld(world)
        decision = decide(request, policy, world)
        test, asked = Path(os.environ[_CURRENT_TEST]).read_text(), json.dumps(_as_asked(request))
        line = {"test": test, "policy": policy.text, "request": asked, "world": world.answers}
        with Path(os.environ[DIRECTORY], f"{os.getpid()}.jsonl").open("a") as file:
            print(json.dumps(line), file=file)
        return decision

    webhook.policy.parse_policy = webhook.policy.compiler.parse_policy = parse_and_remember
    webhook.admission.review.answer.__defaults__ = (decide_and_record,)
    import_module("webhook.server.reviewer").decide = decide_and_record


def pytest_runtest_setup(item):
    from tests.testbed.webhooks import Webhook

    Webhook.module = __name__
    os.environ[_CURRENT_TEST] = str(Path(os.environ[DIRECTORY], f"{os.getpid()}.test"))
    Path(os.environ[_CURRENT_TEST]).write_text(item.nodeid.removeprefix("tests/"))


_listen()
if __name__ == "__main__":
    main()
