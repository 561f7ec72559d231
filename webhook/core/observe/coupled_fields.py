"""The fields of built-in kinds that must agree, as Kubernetes 1.34 validates them.

Only rules over two fields that can change are here: a merge has each field either as it is stored or as it
is sent, and both are valid on their own. docs/couplings.md has the same in words.
"""

from collections.abc import Iterable

from webhook.core.observe.sets import (
    Coupling,
    by_key,
    by_value,
    equals,
    excludes,
    filled,
    has,
    needs,
    not_,
    together,
    unique,
    value,
    where,
)

_CONTAINERS = ("containers[name]", "initContainers[name]")


def _each(prefixes: Iterable[str], *paths: str) -> list[str]:
    return [f"{prefix}.{path}".strip(".") for prefix in prefixes for path in paths]


def _in_containers(*paths: str) -> list[str]:
    return _each(_CONTAINERS, *paths)


def _under(prefix: str, couplings: Iterable[Coupling]) -> list[Coupling]:
    return [coupling.under(prefix) for coupling in couplings]


def _required(parents: dict[str, str], at: Iterable[str] = ("",)) -> list[Coupling]:
    """A hold makes a parent again that the controller had made, but only with the fields that it keeps."""
    return [
        needs("required", has(parent), has(f"{parent}.{child}"), at=at)
        for parent, children in parents.items()
        for child in children.split()
    ]


def _expressions(*selectors: str) -> Coupling:
    members = equals(("Exists", "DoesNotExist"), "operator") + equals(("Gt", "Lt"), "operator")
    members += has("values") + where(lambda values: type(values) is list and len(values) > 1, "values")
    return together("expression", members, at=_each(selectors, "matchExpressions[key]"))


_POD_AND_CONTAINERS = ("", *_CONTAINERS)
_RESOURCES = ("resources.requests.*", "resources.limits.*")
_PROBES = ("livenessProbe", "readinessProbe", "startupProbe")
_HOOKS = ("lifecycle.postStart", "lifecycle.preStop")
_HANDLERS = ("exec", "httpGet", "tcpSocket", "grpc", "sleep")
_MOUNT = "volumeMounts[mountPath]"
_DEVICE = "volumeDevices[devicePath]"
_HOST_PROCESS = _each(_POD_AND_CONTAINERS, "securityContext.windowsOptions.hostProcess")
_LINUX_ONLY = [
    *("hostUsers", "hostPID", "hostIPC", "shareProcessNamespace", "resources"),
    *_each(
        _each(_POD_AND_CONTAINERS, "securityContext"),
        *("appArmorProfile", "seLinuxOptions", "seccompProfile", "runAsUser", "runAsGroup"),
    ),
    *_each(
        ["securityContext"],
        *("fsGroup", "fsGroupChangePolicy", "sysctls", "seLinuxChangePolicy"),
        *("supplementalGroups", "supplementalGroupsPolicy"),
    ),
    *_each(
        _in_containers("securityContext"),
        *("capabilities", "readOnlyRootFilesystem", "privileged", "allowPrivilegeEscalation", "procMount"),
    ),
]
_REQUIRED, _PREFERRED = (f"{how}DuringSchedulingIgnoredDuringExecution" for how in ("required", "preferred"))
_POD_TERMS = _each(
    ["affinity.podAffinity", "affinity.podAntiAffinity"],
    f"{_REQUIRED}[*]",
    f"{_PREFERRED}[*].podAffinityTerm",
)
_NODE_TERMS = _each(
    ["affinity.nodeAffinity"], f"{_REQUIRED}.nodeSelectorTerms[*]", f"{_PREFERRED}[*].preference"
)
_SPREAD = "topologySpreadConstraints[topologyKey]"
_READ_ONLY_BELOW = equals(("Enabled", "IfPossible"), "recursiveReadOnly")

_CONTAINER = [
    together("request-and-limit", by_key(value(*_RESOURCES)), at=_POD_AND_CONTAINERS),
    needs(
        "extended-resource",
        by_key(has('resources.requests["*/*"]', "resources.requests.hugepages-*")),
        by_key(has('resources.limits["*/*"]', "resources.limits.hugepages-*")),
        at=_CONTAINERS,
    ),
    needs(
        "huge-pages",
        has("requests.hugepages-*", "limits.hugepages-*"),
        has(*_each(["requests", "limits"], "cpu", "memory")),
        at=_in_containers("resources"),
    ),
    together("one-handler", has(*_HANDLERS), at=_in_containers(*_PROBES, *_HOOKS)),
    *(
        needs("some-handler", has(owner), has(*_each([owner], *_HANDLERS)), at=_CONTAINERS)
        for owner in (*_PROBES, *_HOOKS)
    ),
    *_required(
        {"exec": "command", "httpGet": "port", "tcpSocket": "port", "grpc": "port"},
        at=_in_containers(*_PROBES, *_HOOKS),
    ),
    *_required(
        {
            "valueFrom.secretKeyRef": "name key",
            "valueFrom.configMapKeyRef": "name key",
            "valueFrom.fieldRef": "fieldPath",
            "valueFrom.resourceFieldRef": "resource",
        },
        at=_in_containers("env[name]"),
    ),
    *_required(
        {"securityContext.seccompProfile": "type", "securityContext.appArmorProfile": "type"},
        at=_POD_AND_CONTAINERS,
    ),
    excludes("env-value", has("value"), has("valueFrom"), at=_in_containers("env[name]")),
    together("env-source", has("valueFrom.*"), at=_in_containers("env[name]")),
    together("env-from", has("configMapRef", "secretRef"), at=_in_containers("envFrom[prefix]")),
    unique("port-name", "ports[containerPort,protocol].name", at=_CONTAINERS),
    unique("mount-path", "volumeMounts[name].mountPath", "volumeDevices[name].devicePath", at=_CONTAINERS),
    excludes("mount-or-device", by_value(f"{_MOUNT}.name"), by_value(f"{_DEVICE}.name"), at=_CONTAINERS),
    excludes("sub-path", has("subPath"), has("subPathExpr"), at=_in_containers(_MOUNT)),
    excludes(
        "recursive-read-only",
        _READ_ONLY_BELOW,
        not_(equals(True, "readOnly")) + equals(("HostToContainer", "Bidirectional"), "mountPropagation"),
        at=_in_containers(_MOUNT),
    ),
    needs(
        "bidirectional-mount",
        equals("Bidirectional", f"{_MOUNT}.mountPropagation"),
        equals(True, "securityContext.privileged"),
        at=_CONTAINERS,
    ),
    excludes(
        "privilege-escalation",
        equals(False, "allowPrivilegeEscalation"),
        equals(True, "privileged") + equals("CAP_SYS_ADMIN", "capabilities.add[@value]"),
        at=_in_containers("securityContext"),
    ),
    together(
        "localhost-profile",
        equals("Localhost", "type") + has("localhostProfile"),
        at=_each(_POD_AND_CONTAINERS, "securityContext.seccompProfile", "securityContext.appArmorProfile"),
    ),
    needs(
        "sidecar",
        has(*_PROBES, "lifecycle", "resizePolicy"),
        equals("Always", "restartPolicy"),
        at=["initContainers[name]"],
    ),
]

_POD = [
    *_CONTAINER,
    needs(
        "volume",
        by_value(
            *_in_containers(f"{_MOUNT}.name", f"{_DEVICE}.name", "env[name].valueFrom.fileKeyRef.volumeName")
        ),
        by_key(has("volumes[name]")),
    ),
    together("volume-source", has("*"), at=["volumes[name]"]),
    *_required(
        {
            "configMap": "name",
            "secret": "secretName",
            "persistentVolumeClaim": "claimName",
            "hostPath": "path",
            "csi": "driver",
            "nfs": "server path",
        },
        at=["volumes[name]"],
    ),
    needs(
        "block-volume",
        by_value(*_in_containers(f"{_DEVICE}.name")),
        by_key(has("volumes[name].persistentVolumeClaim", "volumes[name].ephemeral")),
    ),
    needs(
        "claim", by_value(*_in_containers("resources.claims[name].name")), by_key(has("resourceClaims[name]"))
    ),
    together(
        "claim-source", has("resourceClaimName", "resourceClaimTemplateName"), at=["resourceClaims[name]"]
    ),
    together("pod-resources", by_key(value(*_RESOURCES)), by_key(value(*_in_containers(*_RESOURCES)))),
    excludes("container-name", by_key(has("containers[name]")), by_key(has("initContainers[name]"))),
    unique("host-port", "containers[name].ports[containerPort,protocol].hostPort"),
    excludes(
        "host-network",
        equals(True, "hostNetwork"),
        has("containers[name].ports[containerPort,protocol].hostPort", "hostnameOverride"),
    ),
    excludes("host-pid", equals(True, "hostPID"), equals(True, "shareProcessNamespace")),
    excludes("host-sysctl", equals(True, "hostNetwork", "hostIPC"), has("securityContext.sysctls[name]")),
    excludes(
        "user-namespace",
        equals(False, "hostUsers"),
        equals(True, "hostNetwork", "hostPID", "hostIPC") + has(*_in_containers(_DEVICE)),
    ),
    needs(
        "proc-mount",
        equals("Unmasked", *_in_containers("securityContext.procMount")),
        equals(False, "hostUsers"),
    ),
    needs("dns", equals("None", "dnsPolicy"), has("dnsConfig.nameservers")),
    excludes("windows", equals("windows", "os.name"), has(*_LINUX_ONLY)),
    excludes(
        "linux",
        equals("linux", "os.name"),
        has(*_each(_POD_AND_CONTAINERS, "securityContext.windowsOptions")),
    ),
    together("host-process", value(*_HOST_PROCESS)),
    needs("host-process-network", equals(True, *_HOST_PROCESS), equals(True, "hostNetwork")),
    excludes(
        "resize-restart",
        equals("Never", "restartPolicy"),
        equals("RestartContainer", *_in_containers("resizePolicy[resourceName].restartPolicy")),
    ),
    excludes("toleration-value", equals("Exists", "operator"), has("value"), at=["tolerations[key]"]),
    needs(
        "toleration-seconds", has("tolerationSeconds"), equals("NoExecute", "effect"), at=["tolerations[key]"]
    ),
    needs("min-domains", has("minDomains"), equals("DoNotSchedule", "whenUnsatisfiable"), at=[_SPREAD]),
    needs(
        "label-keys",
        has("matchLabelKeys", "mismatchLabelKeys"),
        has("labelSelector"),
        at=[_SPREAD, *_POD_TERMS],
    ),
    _expressions(
        *_NODE_TERMS, f"{_SPREAD}.labelSelector", *_each(_POD_TERMS, "labelSelector", "namespaceSelector")
    ),
]

_TEMPLATE = [
    *_under("spec", _POD),
    needs(
        "apparmor-annotation",
        by_key(has('metadata.annotations["container.apparmor.security.beta.kubernetes.io/*"]')),
        by_key(has(*_each(["spec"], *_CONTAINERS))),
    ),
]
_WORKLOAD = _under("template", _TEMPLATE)

_ZERO = (0, "0%")
_DEPLOYMENT = [
    excludes("recreate", equals("Recreate", "type"), has("rollingUpdate"), at=["strategy"]),
    excludes(
        "no-progress",
        equals(_ZERO, "maxSurge"),
        equals(_ZERO, "maxUnavailable"),
        at=["strategy.rollingUpdate"],
    ),
    together("progress-deadline", value("minReadySeconds", "progressDeadlineSeconds")),
]
_STATEFUL_SET = excludes("on-delete", equals("OnDelete", "type"), has("rollingUpdate"), at=["updateStrategy"])
_DAEMON_SET = together(
    "surge-or-unavailable", equals(_ZERO, "maxSurge", "maxUnavailable"), at=["updateStrategy.rollingUpdate"]
)
_REPLICATION_CONTROLLER = together("selector", by_key(value("selector.*", "template.metadata.labels.*")))

_INDEXED = equals("Indexed", "completionMode")
_FAILURE_RULE = "podFailurePolicy.rules[*]"
_JOB = [
    *_WORKLOAD,
    needs("indexed", has("backoffLimitPerIndex", "maxFailedIndexes", "successPolicy"), _INDEXED),
    needs("indexed-completions", _INDEXED, has("completions")),
    needs(
        "backoff-per-index",
        has("maxFailedIndexes") + equals("FailIndex", f"{_FAILURE_RULE}.action"),
        has("backoffLimitPerIndex"),
    ),
    together("completions", value("completions"), value("maxFailedIndexes", "successPolicy.rules")),
    excludes(
        "failure-policy",
        has("podFailurePolicy"),
        equals("OnFailure", "template.spec.restartPolicy")
        + equals("TerminatingOrFailed", "podReplacementPolicy"),
    ),
    needs(
        "failure-container",
        by_value(f"{_FAILURE_RULE}.onExitCodes.containerName"),
        by_key(has(*_each(["template.spec"], *_CONTAINERS))),
    ),
]
_ELASTIC_JOB = together("elastic-job", value("completions", "parallelism"))

_PORT = "ports[port,protocol]"
_EXTERNAL_NAME = equals("ExternalName", "type")
_ANNOTATION = 'metadata.annotations["{}"]'.format
_SERVICE = [
    needs("external-name", _EXTERNAL_NAME, has("externalName")),
    excludes(
        "cluster-ip", _EXTERNAL_NAME, filled(has("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"))
    ),
    needs("some-port", not_(_EXTERNAL_NAME), has("ports")),
    excludes("node-port", filled(has(f"{_PORT}.nodePort")), equals("ClusterIP", "type")),
    together("load-balancer-class", equals("LoadBalancer", "type"), has("loadBalancerClass")),
    needs(
        "external-traffic",
        filled(has("externalTrafficPolicy")),
        equals(("NodePort", "LoadBalancer"), "type") + has("externalIPs"),
    ),
    needs("health-check", filled(has("healthCheckNodePort")), equals("Local", "externalTrafficPolicy")),
    excludes(
        "dual-stack",
        equals("SingleStack", "ipFamilyPolicy"),
        filled(where(lambda found: type(found) is list and len(found) > 1, "ipFamilies", "clusterIPs")),
    ),
    unique("service-port-name", f"{_PORT}.name"),
    unique("service-port", "ports[name].port"),
    unique("service-node-port", f"{_PORT}.nodePort"),
    excludes(
        "unnamed-port", has(_PORT), where(lambda port: type(port) is dict and not port.get("name"), _PORT)
    ),
]
_WHOLE_SERVICE = [
    needs(
        "load-balancer",
        has(
            "spec.loadBalancerSourceRanges",
            _ANNOTATION("service.beta.kubernetes.io/load-balancer-source-ranges"),
        )
        + filled(has("spec.allocateLoadBalancerNodePorts", "spec.healthCheckNodePort")),
        equals("LoadBalancer", "spec.type"),
    ),
    together(
        "topology-mode",
        value(
            _ANNOTATION("service.kubernetes.io/topology-mode"),
            _ANNOTATION("service.kubernetes.io/topology-aware-hints"),
        ),
    ),
]

_METRICS = (
    "metrics[resource.name].resource",
    "metrics[containerResource.name,containerResource.container].containerResource",
    "metrics[pods.metric.name].pods",
    "metrics[object.metric.name].object",
    "metrics[external.metric.name].external",
)
_AUTOSCALER = [
    together("replica-bounds", value("minReplicas", "maxReplicas")),
    together(
        "metric-target",
        value("type") + has("value", "averageValue", "averageUtilization"),
        at=_each(_METRICS, "target"),
    ),
]

_BUDGET = [excludes("budget", has("minAvailable"), has("maxUnavailable")), _expressions("selector")]

_PATH = "rules[host].http.paths[*]"
_BACKENDS = ("defaultBackend", f"{_PATH}.backend", "rules[host].http.paths[path].backend")
_INGRESS = [
    needs("some-backend", not_(has("rules")), has("defaultBackend")),
    together("backend", has("service", "resource"), at=_BACKENDS),
    together("backend-port", has("name", "number"), at=_each(_BACKENDS, "service.port")),
    *_required({"defaultBackend.service": "name port", "defaultBackend.resource": "kind name"}),
    *_required({"service": "name port", "resource": "kind name"}, at=_BACKENDS[1:]),
    needs("path-type", equals(("Exact", "Prefix"), "pathType"), has("path"), at=[_PATH]),
]

COUPLINGS: dict[str, list[Coupling]] = {
    "pods": _TEMPLATE,
    "podtemplates": _WORKLOAD,
    "replicationcontrollers": _under("spec", [*_WORKLOAD, _REPLICATION_CONTROLLER]),
    "replicasets.apps": _under("spec", _WORKLOAD),
    "deployments.apps": _under("spec", [*_WORKLOAD, *_DEPLOYMENT]),
    "statefulsets.apps": _under("spec", [*_WORKLOAD, _STATEFUL_SET]),
    "daemonsets.apps": _under("spec", [*_WORKLOAD, _DAEMON_SET]),
    "jobs.batch": _under("spec", [*_JOB, _ELASTIC_JOB]),
    "cronjobs.batch": _under("spec.jobTemplate.spec", _JOB),
    "services": [*_under("spec", _SERVICE), *_WHOLE_SERVICE],
    "horizontalpodautoscalers.autoscaling": _under("spec", _AUTOSCALER),
    "poddisruptionbudgets.policy": _under("spec", _BUDGET),
    "ingresses.networking.k8s.io": _under("spec", _INGRESS),
}
