"""The flags that commands share. They mean what they mean to kubectl."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option


class Format(StrEnum):
    JSON = "json"
    YAML = "yaml"


Kubeconfig = Annotated[str | None, Option(metavar="FILE", help="Default: $KUBECONFIG, then ~/.kube/config.")]
Context = Annotated[str | None, Option(metavar="NAME", help="The kubeconfig's context to use.")]
Namespace = Annotated[str | None, Option("--namespace", "-n", metavar="NAME", help="Default: the context's.")]
AllNamespaces = Annotated[bool, Option("--all-namespaces", "-A", help="Look in every namespace.")]
Output = Annotated[Format | None, Option("--output", "-o", help="Print data instead of text.")]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would change, and change nothing.")]
PolicyFile = Annotated[Path | None, Option("--policy", metavar="FILE", help="Default: the installed policy.")]
