"""An ELBv2 Rule and its TargetGroups under ACK: what Git says of them, and what AWS has."""

import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from tests.peers.cluster import ELBV2
from tests.peers.story import Play
from tests.peers.waiting import until
from tests.testbed.api import reference
from tests.testbed.documents import Object

HOST, PRIORITY = "shop.example.com", 10
# Seconds with no call and no write, after which ACK counts as done.
_QUIET = 4


@dataclass(frozen=True)
class Git:
    # The TargetGroup that the Rule refers to. With None there is no Rule.
    target: str | None = None
    # What AWS calls the TargetGroup `blue`.
    blue: str = "blue"
    # With None the action has a Ref of its own. Otherwise it has a `forwardConfig`, sticky or not.
    sticky: bool | None = None
    # The ARN of a rule to adopt.
    adopts: str | None = None
    # A label on the Rule. A change to it makes a deployer send the Rule, and alone does not wake ACK.
    note: str = "none"


class ListenerRule:
    """Deploys the TargetGroups at once, so that the Rule's Ref resolves when `start` adds it."""

    def __init__(self, play: Play) -> None:
        self.git = Git()
        self._play, self._namespace = play, play.namespace
        self._api, self._journal, self._aws = play.cluster.api, play.cluster.journal, play.cluster.aws
        self._listener = self._aws.create_listener()
        # All stories share one AWS account.
        self._suffix = secrets.token_hex(4)
        self._arn = ""
        self.object = reference(ELBV2, "Rule", "shop", self._namespace)
        self.deploy()
        for name in ("blue", "green", "red"):
            self.wait_until_synced("TargetGroup", name)

    def deploy(self, **changes: object) -> None:
        """Commits the changes, if there are any, and runs the deployer once."""
        self.git = replace(self.git, **changes)
        self._play.deployer.deploy(self._manifests())

    def start(self, adopt: bool = False, **changes: object) -> None:
        if adopt:
            blue = self.wait_until_synced("TargetGroup", "blue")
            changes["adopts"] = self._aws.create_rule(self._listener, PRIORITY, HOST, blue)
        self.deploy(target="blue", **changes)
        self._arn = until(lambda: _arn(self._seen("Rule", "shop")), "the Rule's ARN")
        self.wait_until_quiet()

    def reconcile(self, **changes: object) -> None:
        """Deploys, and waits for whatever ACK does about it."""
        generation, reads = self.generation(), self.calls("DescribeRules")
        self.deploy(**changes)
        if self.generation() != generation:
            until(lambda: self.calls("DescribeRules") > reads, "ACK to read the rule")
        self.wait_until_quiet()

    def wait_until_quiet(self) -> None:
        last, since = None, 0.0

        def is_quiet() -> bool:
            nonlocal last, since
            calls = self.calls("DescribeRules") + self.calls("ModifyRule")
            # ACK retries a refused call for ever, with longer and longer pauses.
            state = calls, self._seen("Rule", "shop")["metadata"]["resourceVersion"]
            if state != last:
                last, since = state, time.monotonic()
            return time.monotonic() - since > _QUIET and not self._awaits_ack()

        until(is_quiet, "ACK to come to rest")

    def _awaits_ack(self) -> bool:
        """With no webhook ACK replaces each Ref. A busy one may take longer than the quiet time."""
        if self._play.has_webhook:
            return False
        return "targetGroupRef" in json.dumps(self._api.get(self.object)["spec"].get("actions"))

    def wait_until_synced(self, kind: str, name: str) -> str:
        """Returns the ARN."""

        def synced() -> str | None:
            obj = self._seen(kind, name)
            return _arn(obj) if _is_synced(obj) else None

        return until(synced, f"{kind} {name} to be synced")

    def recreate_blue(self, aws_name: str) -> None:
        """Deletes the TargetGroup, whose name is immutable, and deploys it again under another."""
        self._api.delete(reference(ELBV2, "TargetGroup", "blue", self._namespace))
        until(lambda: not self._seen("TargetGroup", "blue"), "the TargetGroup to go")
        self.deploy(blue=aws_name)
        self.wait_until_synced("TargetGroup", "blue")

    @contextmanager
    def late_write(self, **changes: object) -> Iterator[None]:
        """Deploys a change, and keeps AWS's answer from ACK until the block ends. ACK then writes it back."""
        gate = self._aws.gates[self._arn]
        with gate.shut():
            self.deploy(**changes)
            gate.wait_until_reached("ACK to modify the rule")
            yield
            reads = self.calls("DescribeRules")
        until(lambda: self.calls("DescribeRules") > reads, "ACK's next reconcile")
        self.wait_until_quiet()

    def generation(self) -> int:
        return self._api.get(self.object)["metadata"]["generation"]

    def calls(self, action: str) -> int:
        return self._aws.calls[self._arn][action]

    def is_synced(self) -> bool:
        return _is_synced(self._seen("Rule", "shop"))

    def target_in_aws(self) -> str:
        (group,) = self._forwarding()["TargetGroups"]
        return group["TargetGroupArn"].split("/")[1].removesuffix(f"-{self._suffix}")

    def is_sticky_in_aws(self) -> bool:
        return self._forwarding()["TargetGroupStickinessConfig"]["Enabled"]

    def _forwarding(self) -> Object:
        return self._aws.rule(self._listener)["Actions"][0]["ForwardConfig"]

    def _seen(self, kind: str, name: str) -> Object:
        return self._journal.latest(self._namespace, kind).get(name, {})

    def _manifests(self) -> list[Object]:
        names = {"blue": self.git.blue, "green": "green", "red": "red"}
        groups = [self._target_group(*each) for each in names.items()]
        return [*groups, self._rule()] if self.git.target else groups

    def _target_group(self, name: str, aws_name: str) -> Object:
        group = reference(ELBV2, "TargetGroup", name, self._namespace)
        # AWS refuses to delete a target group that a rule uses.
        group["metadata"]["annotations"] = {"services.k8s.aws/deletion-policy": "retain"}
        spec = {"name": f"{aws_name}-{self._suffix}", "vpcID": self._aws.vpc, "targetType": "ip"}
        return group | {"spec": spec | {"protocol": "HTTP", "port": 80}}

    def _rule(self) -> Object:
        git, rule = self.git, reference(ELBV2, "Rule", "shop", self._namespace)
        rule["metadata"]["labels"] = {"note": git.note}
        if git.adopts:
            rule["metadata"]["annotations"] = {
                "services.k8s.aws/adoption-policy": "adopt",
                "services.k8s.aws/adoption-fields": json.dumps({"arn": git.adopts}),
            }
        action: Object = {"targetGroupRef": {"from": {"name": git.target}}}
        if git.sticky is not None:
            action = {"forwardConfig": {"targetGroups": [action | {"weight": 1}]}}
        if git.sticky:
            action["forwardConfig"]["targetGroupStickinessConfig"] = {"enabled": True, "durationSeconds": 60}
        spec = {
            "listenerARN": self._listener,
            "priority": PRIORITY,
            "conditions": [{"field": "host-header", "hostHeaderConfig": {"values": [HOST]}}],
            "actions": [{"type": "forward", **action}],
        }
        return rule | {"spec": spec}


def _arn(obj: Object) -> str | None:
    return obj.get("status", {}).get("ackResourceMetadata", {}).get("arn")


def _is_synced(obj: Object) -> bool:
    conditions = obj.get("status", {}).get("conditions", [])
    return any(each["type"] == "ACK.ResourceSynced" and each["status"] == "True" for each in conditions)
