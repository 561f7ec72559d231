"""AWS: moto behind a proxy that counts the calls on each rule, and does what ELBv2 does and moto does not."""

import logging
import re
import threading
from collections import Counter, defaultdict
from email.message import Message
from urllib.parse import parse_qsl

import boto3
import httpx
from moto.server import ThreadedMotoServer

from tests.peers.gate import Gate
from tests.peers.waiting import PATIENCE
from tests.testbed.documents import Object
from tests.testbed.serving import Answer, Server

Form = dict[str, str]

_TARGET = re.compile(r"(Actions\.member\.\d+)\.TargetGroupArn")
_FORWARDED = "ForwardConfig.TargetGroups.member.1.TargetGroupArn"
_CONDITION_VALUE = re.compile(r"(Conditions\.member\.\d+)\.(?:HostHeader|PathPattern)Config\.(Values\..*)")
_ERROR = "<ErrorResponse><Error><Code>ValidationError</Code><Message>{}</Message></Error></ErrorResponse>"


class Aws:
    region = "eu-west-1"

    def __init__(self) -> None:
        # By a rule's ARN: how often each action was called, and "refused".
        self.calls: dict[str, Counter[str]] = defaultdict(Counter)
        # By a rule's ARN: passed once AWS has modified the rule, before it answers.
        self.gates: dict[str, Gate] = defaultdict(Gate)
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        self._moto.start()
        address = "http://{}:{}".format(*self._moto.get_host_and_port())
        self._http = httpx.Client(base_url=address, trust_env=False, timeout=PATIENCE)
        # moto is not thread-safe.
        self._turn = threading.Lock()
        self._proxy = Server(self._answer, "text/xml")
        self.url = self._proxy.url
        self._elbv2, ec2 = (
            boto3.client(service, self.region, endpoint_url=self.url) for service in ("elbv2", "ec2")
        )
        self.vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        subnet = ec2.create_subnet(VpcId=self.vpc, CidrBlock="10.0.0.0/24")["Subnet"]["SubnetId"]
        (balancer,) = self._elbv2.create_load_balancer(Name="shop", Subnets=[subnet])["LoadBalancers"]
        self._balancer, self._ports = balancer["LoadBalancerArn"], iter(range(8000, 9000))

    def close(self) -> None:
        self._proxy.close()
        self._http.close()
        self._moto.stop()

    def create_listener(self) -> str:
        response = {"StatusCode": "404", "ContentType": "text/plain"}
        (listener,) = self._elbv2.create_listener(
            LoadBalancerArn=self._balancer,
            Protocol="HTTP",
            Port=next(self._ports),
            DefaultActions=[{"Type": "fixed-response", "FixedResponseConfig": response}],
        )["Listeners"]
        return listener["ListenerArn"]

    def create_rule(self, listener: str, priority: int, host: str, target_group: str) -> str:
        (rule,) = self._elbv2.create_rule(
            ListenerArn=listener,
            Priority=priority,
            Conditions=[{"Field": "host-header", "HostHeaderConfig": {"Values": [host]}}],
            Actions=[{"Type": "forward", "TargetGroupArn": target_group}],
        )["Rules"]
        return rule["RuleArn"]

    def rule(self, listener: str) -> Object:
        """A listener's one rule besides its default. Asking counts as no call on the rule."""
        rules = self._elbv2.describe_rules(ListenerArn=listener)["Rules"]
        (rule,) = (each for each in rules if not each["IsDefault"])
        return rule

    def _answer(self, path: str, headers: Message, body: bytes) -> Answer:
        form = dict(parse_qsl(body.decode(), keep_blank_values=True))
        action, rule = form["Action"], form.get("RuleArn") or form.get("RuleArns.member.1", "")
        with self._turn:
            self.calls[rule][action] += 1
            if action in ("CreateRule", "ModifyRule"):
                if fault := _contradiction(form):
                    self.calls[rule]["refused"] += 1
                    return 400, _ERROR.format(fault).encode()
                form = _in_both_forms(form)
            # moto reads the service and the region from the signature.
            response = self._http.post("/", data=form, headers={"Authorization": headers["Authorization"]})
        if action == "ModifyRule":
            self.gates[rule].go_through()
        return response.status_code, response.content


def _contradiction(form: Form) -> str | None:
    for key, value in form.items():
        if (found := _CONDITION_VALUE.fullmatch(key)) and f"{found[1]}.{found[2]}" in form:
            return "A condition cannot have both Values and a config"
        if (found := _TARGET.fullmatch(key)) and form.get(f"{found[1]}.{_FORWARDED}", value) != value:
            return "TargetGroupArn and ForwardConfig must name the same target group"
    return None


def _in_both_forms(form: Form) -> Form:
    """AWS answers with both forms of a target and of a condition. moto answers with what it was sent."""
    added = {}
    for key, value in form.items():
        if found := _CONDITION_VALUE.fullmatch(key):
            added[f"{found[1]}.{found[2]}"] = value
        elif found := _TARGET.fullmatch(key):
            added[f"{found[1]}.{_FORWARDED}"] = value
        elif key.endswith(_FORWARDED) and key.replace("Groups.member.1", "Groups.member.2") not in form:
            added[key.replace(_FORWARDED, "TargetGroupArn")] = value
    return added | form
