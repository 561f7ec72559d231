"""`doctor`: checking an installation."""

from collections.abc import Callable, Iterator
from functools import cache, partial

from webhook.background import Expected
from webhook.cli import flags, output
from webhook.cli.checks import Finding, Installation
from webhook.cli.cluster import Cluster, display
from webhook.cli.holdings import holdings
from webhook.cli.installed import configurations
from webhook.cli.object_checks import Objects, tracked_by
from webhook.cluster.client import ApiError
from webhook.cluster.discovery import CONFIG_MAPS
from webhook.core.rules import NO_POLICY
from webhook.core.values import lookup, metadata_map

_COMPARE_OPTIONS = "argocd.argoproj.io/compare-options"
_STYLES = {"ok": "green", "warning": "yellow", "error": "bold red"}


def doctor(
    kubeconfig: flags.Kubeconfig = None,
    context: flags.Context = None,
    namespace: flags.Namespace = None,
    everywhere: flags.AllNamespaces = False,
    form: flags.Output = None,
) -> None:
    """Check the installation. It looks at the whole cluster, and tries a dry run in the namespace."""
    findings = list(_findings(Cluster(kubeconfig, context, namespace, True)))
    if form:
        output.data([finding._asdict() for finding in findings], form)
    for finding in findings if not form else ():
        label = f"{finding.status:<9}{finding.check + ':':<15}"
        output.labelled(label, finding.finding, _STYLES[finding.status])
        if finding.fix:
            output.labelled(f"{'':<9}{'fix:':<15}", finding.fix)
    if errors := [finding.check for finding in findings if finding.status == "error"]:
        raise Expected(f"failed: {', '.join(dict.fromkeys(errors))}")


def _findings(cluster: Cluster) -> Iterator[Finding]:
    found = configurations(cluster.client)
    if not found:
        yield Finding(
            "registration", "error", "fieldkeeper is not registered", "install or upgrade the chart"
        )
        return
    if len(found) > 1:
        names = ", ".join(each["metadata"]["name"] for each in found)
        finding = f"there are several installations ({names}), and a write that reaches two loses its holds"
        yield Finding("registration", "warning", finding, "remove all but one")
    # The installation's own namespace is always left out, and is what people tend to pass.
    if cluster.namespace == lookup(found[0], ("webhooks", 0, "clientConfig", "service", "namespace")):
        cluster.namespace = "default"
    installation = Installation(cluster, found[0])
    objects = cache(lambda: Objects(cluster, installation.policy or NO_POLICY))
    checks: dict[str, Callable[[], Iterator[Finding]]] = {
        "policy": installation.check_policy,
        "registration": installation.check_registration,
        "certificate": installation.check_bundle,
        "round trip": installation.check_round_trip,
        "rules": installation.check_rules,
        "writers": installation.check_writers,
        "Argo CD": partial(_check_argo_cd, cluster, installation),
        "annotation": lambda: objects().check_annotations(),
        "ignores": lambda: objects().check_ignores(),
    }
    for name, check in checks.items():
        try:
            yield from check()
        except ApiError as error:
            if error.status in (0, 401):
                raise
            yield Finding(name, "error", f"cannot check: {error}", "run it as a user who may do that")
    if cluster.unread:
        finding = f"not looked at: {', '.join([*dict.fromkeys(cluster.unread)][:5])}"
        yield Finding("access", "warning", finding, "run it as a user who may list these")


def _check_argo_cd(cluster: Cluster, installation: Installation) -> Iterator[Finding]:
    resource = next((each for each in cluster.resources if each.name == "applications.argoproj.io"), None)
    if resource is None or installation.policy is None:
        return
    by_default: dict[str, bool] = {}
    client_side = []
    for application in cluster.client.items(resource.path()):
        options = (
            metadata_map(application, "annotations").get(_COMPARE_OPTIONS, "").replace(" ", "").split(",")
        )
        home = (application.get("status") or {}).get("controllerNamespace") or application["metadata"][
            "namespace"
        ]
        if home not in by_default:
            settings = cluster.client.find(CONFIG_MAPS.path(home, "argocd-cmd-params-cm"))
            by_default[home] = lookup(settings, ("data", "controller.diff.server.side")) == "true"
        if "ServerSideDiff=false" in options or not (by_default[home] or "ServerSideDiff=true" in options):
            client_side.append(application)
    held: dict[str, str] = {}
    for each, obj, _ in holdings(cluster, installation.policy) if client_side else ():
        held.setdefault(tracked_by(obj), display(each, obj["metadata"]["name"]))
    affected = False
    for application in client_side:
        namespace, name = application["metadata"]["namespace"], application["metadata"]["name"]
        if example := held.get(f"{namespace}_{name}") or held.get(name):
            affected = True
            finding = f"Application {name} has kept fields ({example}) but no server-side diff"
            fix = (
                f"annotate it in Git with {_COMPARE_OPTIONS}: ServerSideDiff=true,IncludeMutationWebhook=true"
            )
            yield Finding("Argo CD", "warning", finding, fix)
    if not affected:
        yield Finding("Argo CD", "ok", "every Application with kept fields has server-side diff")
