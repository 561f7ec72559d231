"""One replica's parts, put together as the flags ask."""

import os
from functools import partial
from pathlib import Path

from webhook import __version__, metrics
from webhook.background import Expected
from webhook.cluster.authority import Authority
from webhook.cluster.client import Client
from webhook.cluster.events import Events
from webhook.cluster.handbacks import HandBacks
from webhook.cluster.policy_source import PolicySource
from webhook.cluster.registration import Registration
from webhook.cluster.world import ClusterWorld
from webhook.core.policy import NO_POLICY, Policy
from webhook.core.values import Json
from webhook.policy import default_policy, load_policy
from webhook.server.options import Options
from webhook.server.reports import announce_answer
from webhook.server.reviewer import Reviewer
from webhook.server.rotation import Rotation, Source
from webhook.tls.certificates import throwaway
from webhook.tls.files import Files
from webhook.tls.serving import Serving, read_pair


class Replica:
    def __init__(self, options: Options) -> None:
        self.reviewer = Reviewer(NO_POLICY)
        self.serving = Serving(Path(options.client_ca).read_bytes() if options.client_ca else None)
        self.reviewer.status = self._status
        self._stopping = False
        self._was_ready = False
        self._registration: Registration | None = None
        self._rotation: Rotation | None = None
        self._policy_source: PolicySource | None = None

        client = _connect(options)
        events = Events(client) if client and not options.no_events else None
        if events:
            self.reviewer.observers.append(partial(announce_answer, events))
        self.reviewer.world = self._world = ClusterWorld(client)
        self._hand_backs = client and HandBacks(client, self._world, events, lambda: self.reviewer.policy)
        if self._hand_backs:
            self._world.lost = self._hand_backs.look
        source = self._certificates(options, client)
        if client and source and options.webhook_configuration:
            self._registration = Registration(client, options.webhook_configuration, source.bundle)
        if source:
            self._rotation = Rotation(self.serving, source, self._registration, options.client_ca)
        if client and options.policy_configmap:
            names = (options.policy_configmap, options.last_good_configmap)
            self._policy_source = PolicySource(client, *names, events, self._use)
        else:
            self._use(load_policy(options.policy) if options.policy else default_policy())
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

    def _use(self, policy: Policy) -> None:
        self.reviewer.policy = policy
        self._world.follow(policy)
        if self._registration:
            self._registration.follow(policy)

    def _status(self) -> Json:
        expires = self.serving.pair and self.serving.pair.certificate.not_valid_after_utc
        return {"version": __version__, "expires": expires, "forbidden": self._world.forbidden()}

    def start(self) -> None:
        loops = [part.loop for part in (self._rotation, self._hand_backs) if part]
        for part in (self._policy_source, self._registration, *loops):
            if part:
                part.start()

    def stop(self) -> None:
        """Leave the webhook configuration to the replicas that stay."""
        self._stopping = True
        if self._registration:
            self._registration.stop()

    def not_ready(self) -> list[str]:
        faults = {
            "shutting down": self._stopping,
            "the policy is not read yet": self._policy_source and not self._policy_source.ready,
            "caBundle does not trust the certificate yet": self._rotation and not self._rotation.ready,
            # An autoscaler is known only from a watch. One that a policy edit starts must not stop traffic.
            "the watches are starting": not self._was_ready and not self._world.tried,
        }
        found = [text for text, applies in faults.items() if applies]
        self._was_ready = self._was_ready or not found
        return found


def _connect(options: Options) -> Client | None:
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
    client.namespace = options.namespace or client.namespace
    return client
