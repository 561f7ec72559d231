"""One replica's parts, put together as the flags ask."""

import os
from collections import deque
from functools import partial
from pathlib import Path

from webhook import __version__, logs, metrics
from webhook.admission.review import Answer
from webhook.background import Expected
from webhook.cluster.async_client import AsyncClient
from webhook.cluster.authority import Authority
from webhook.cluster.client import Client
from webhook.cluster.digest_key import DigestKey, key_from
from webhook.cluster.events import UNKNOWN_DEPLOYER, Events
from webhook.cluster.expiry import Expiry
from webhook.cluster.handbacks import HandBacks
from webhook.cluster.hold_gauge import HoldCounter
from webhook.cluster.policy_log import log_warning
from webhook.cluster.policy_source import PolicySource, fingerprint
from webhook.cluster.registration import Registration
from webhook.cluster.round_trip import ENTRY, RoundTrip
from webhook.cluster.schemas import Schemas
from webhook.cluster.watches import Watches
from webhook.core.decision import Cause
from webhook.core.rules import NO_POLICY, Policy
from webhook.core.values import Json
from webhook.policy import default_policy, load_policy
from webhook.server.options import Options
from webhook.server.reports import announce_answer
from webhook.server.reviewer import Reviewer
from webhook.server.rotation import Rotation, Source
from webhook.server.scaled import ScaledObjects
from webhook.server.trials import Trials
from webhook.server.verifier import Verifier
from webhook.tls.certificates import throwaway
from webhook.tls.files import Files
from webhook.tls.serving import Serving, read_pair

_MAX_UNKNOWN_USERS = 20
"""So many unknown users of a controller, and reverts by unknown deployers, are remembered for `doctor`."""


class Replica:
    def __init__(self, options: Options) -> None:
        client = connect(options)
        self.async_client = asking = AsyncClient(client) if client else None
        self.trials = Trials(asking) if asking and options.verify_merges is not False else None
        self.reviewer = Reviewer(NO_POLICY, Verifier(self.trials, Schemas(client) if client else None))
        self.reviewer.scaled = ScaledObjects(asking) if asking else None
        self.serving = Serving(Path(options.client_ca).read_bytes() if options.client_ca else None)
        self.reviewer.status = self._status
        self._stopping = False
        self._was_ready = False
        self._registration: Registration | None = None
        self._rotation: Rotation | None = None
        self._policy_source: PolicySource | None = None
        self._round_trip: RoundTrip | None = None
        self._unknown_users: deque[tuple[str, str]] = deque(maxlen=_MAX_UNKNOWN_USERS)
        self._reverts: deque[tuple[str, str]] = deque(maxlen=_MAX_UNKNOWN_USERS)

        self.reviewer.observers.append(self._remember)
        events = Events(client) if client and not options.no_events else None
        if events:
            self.reviewer.observers.append(partial(announce_answer, events))
        self.reviewer.cache = self._cache = Watches(client)
        self._hand_backs = client and HandBacks(client, self._cache, events, lambda: self.reviewer.policy)
        if self._hand_backs:
            self._cache.lost = self._hand_backs.look
        self._expiry = client and Expiry(client)
        counts = options.metrics_port is not None
        self._counter = (
            HoldCounter(client, self._cache, lambda: self.reviewer.policy) if client and counts else None
        )
        source = self._certificates(options, client)
        if options.tls_key:
            self._use_key(key_from(Path(options.tls_key).read_bytes()))
        name = options.digest_secret
        self._digest_key = DigestKey(client, name, self._use_key) if client and name else None
        if client and source and options.webhook_configuration:
            self._registration = Registration(
                client, options.webhook_configuration, source.bundle, self._cache.autoscaled
            )
            if options.last_good_configmap:
                self._round_trip = RoundTrip(client, options.last_good_configmap, self._can_be_probed)
        if source:
            self._rotation = Rotation(self.serving, source, self._registration, options.client_ca)
        if client and options.policy_configmap:
            names = (options.policy_configmap, options.last_good_configmap)
            self._policy_source = PolicySource(client, *names, events, self._use)
        else:
            self._use(load_policy(options.policy, log_warning) if options.policy else default_policy())
            metrics.set_policy_state("current")

    def _certificates(self, options: Options, client: Client | None) -> Source | None:
        if options.tls_cert and options.tls_key:
            self.serving.use(read_pair(options.tls_cert, options.tls_key))
            return Files(options.tls_cert, options.tls_key, options.tls_ca)
        # Also for an authority's replica: it must pass its liveness probe before it has a leaf.
        self.serving.use(throwaway())
        if client and options.ca_secret:
            return Authority(client, options.ca_secret, options.ca_lifetime, options.leaf_lifetime)
        return None

    def _use_key(self, key: bytes) -> None:
        self._cache.digest_key = key

    def _use(self, policy: Policy) -> None:
        self.reviewer.policy = policy
        for writer in {each for rule in policy.rules for each in rule.of + rule.against}:
            if not writer.deployer and writer.field_managers:
                metrics.UNKNOWN_USERS.labels(writer.name)  # An alert sees no rise in a new series.
        self._cache.follow(policy)
        if self._expiry:
            self._expiry.follow(policy)
        if self._registration:
            self._registration.follow(policy)

    def _remember(self, answered: Answer, seconds: float) -> None:
        request, decision = answered.request, answered.decision
        if self._hand_backs and request and decision and decision.deploy:
            self._hand_backs.deploys.note(request.subject, decision.deploy, answered.dry_run)
        if answered.dry_run or not request or not decision:
            return
        self._cache.note(request, decision)
        for reason in decision.reasons:
            if reason.user and (unknown_user := (reason.of, reason.user[:256])) not in self._unknown_users:
                self._unknown_users.append(unknown_user)
            if reason.cause is Cause.UNKNOWN_DEPLOYER:
                self._reverts.append((UNKNOWN_DEPLOYER, reason.detail))

    def _can_be_probed(self) -> bool:
        return (
            self._was_ready
            and not self._stopping
            and bool(self._registration and self._registration.entry(ENTRY))
        )

    def _status(self) -> Json:
        expires = self.serving.pair and self.serving.pair.certificate.not_valid_after_utc
        return {
            "version": __version__,
            "expires": expires,
            "forbidden": self._cache.forbidden(),
            "policy": self._policy_source and fingerprint(self._policy_source.in_force),
            "registration": self._registration and self._registration.fault,
            "unknownUsers": list(self._unknown_users),
            "reverts": list(self._reverts),
            "unverified": self.trials.forbidden() if self.trials else [],
        }

    def start(self) -> None:
        looping = (self._rotation, self._hand_backs, self._round_trip, self._expiry, self._counter)
        loops = [part.loop for part in looping if part]
        for part in (self._policy_source, self._digest_key, self._registration, *loops):
            if part:
                part.start()

    def stop(self) -> None:
        """Leave the webhook configuration to the replicas that stay."""
        self._stopping = True
        if self._registration:
            self._registration.stop()

    def not_ready(self) -> list[str]:
        registration = self._registration
        untrusted = self._rotation and not self._rotation.ready
        refusal = registration and (registration.refusal if untrusted else registration.blocked())
        faults = {
            refusal or "": refusal,
            "shutting down": self._stopping,
            "the policy is not read yet": self._policy_source and not self._policy_source.ready,
            "caBundle does not trust the certificate yet": untrusted and not refusal,
            "the key for digests is not read yet": self._digest_key and not self._digest_key.tried,
            # An autoscaler is known only from a watch. One that a policy edit starts must not stop traffic.
            "the watches are starting": not self._was_ready and not self._cache.tried,
        }
        found = [text for text, applies in faults.items() if applies]
        self._was_ready = self._was_ready or not found
        return found


def connect(options: Options) -> Client | None:
    if options.kubeconfig:
        client = Client.from_kubeconfig(options.kubeconfig)
    elif os.environ.get("KUBERNETES_SERVICE_HOST") and Path(options.service_account_dir, "token").exists():
        client = Client.in_pod(options.service_account_dir)
    elif options.needs_cluster:
        raise Expected(
            "these flags need a cluster: run in a pod with a service account, or give --kubeconfig"
        )
    else:
        return None
    if client.caution:
        logs.log("warning", client.caution)
    client.namespace = options.namespace or client.namespace
    return client
