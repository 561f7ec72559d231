"""What each role reads of a writer and needs of it, and what a writer says in vain."""

import re
from collections.abc import Iterator

from pydantic.alias_generators import to_camel

from webhook.core.managed_fields import Manager
from webhook.core.rules import CONTROLLERS, DEPLOYERS, Writer
from webhook.core.writers import is_edit
from webhook.policy.remark import Remark
from webhook.policy.schema import WriterForm

_ONLY_FOR = {
    "owner_kinds": "controller",
    "client_side": "deployer",
    "manifest_annotation": "deployer",
    "marks": "deployer",
    "forces": "deployer",
}
_OWNER_KIND = re.compile(r"[A-Z][A-Za-z0-9-]*\.[a-z0-9.-]+")
_ACCOUNT = re.compile(r"system:serviceaccount:[a-z0-9-]+:[a-z0-9.-]+")


def is_recognisable(writer: Writer) -> bool:
    """A field manager identifies only a deployer, and never when it is that of a person's edit."""
    managers = writer.field_managers.patterns if writer.deployer else ()
    return bool(writer.users or writer.groups) or not all(
        is_edit(Manager(name, "Apply")) for name in managers
    )


def writer_warnings(form: WriterForm, writer: Writer) -> Iterator[Remark]:
    """`form` has only the keys that the policy itself gives."""
    yield from _unmet_needs(writer)
    yield from _unread_keys(form, writer)
    yield from _unmatchable_names(form, writer)


def _unmet_needs(writer: Writer) -> Iterator[Remark]:
    subject, recognisable = f"writer {writer.name!r}", is_recognisable(writer)
    if writer.deployer and not writer.field_managers:
        effect = "managedFields never shows a field as its own" if recognisable else "it is never recognised"
        cause = f"{subject} is a deployer with no fieldManagers, so {effect}"
        yield Remark((), cause, "give it fieldManagers, as kubectl get --show-managed-fields prints them")
    elif writer.deployer and not recognisable:
        cause = f"{subject} has only the fieldManagers of a person's edit, so it is never recognised"
        yield Remark(("fieldManagers",), cause, "give it users, or a deployer's field manager")
    elif not recognisable and writer.name != CONTROLLERS:
        cause = f"{subject} is a controller with no users or groups, so it is never recognised"
        yield Remark((), cause, "give it users, since anyone can claim a field manager")


def _unread_keys(form: WriterForm, writer: Writer) -> Iterator[Remark]:
    subject, role = f"writer {writer.name!r}", "deployer" if writer.deployer else "controller"
    if form.role not in (None, role):
        yield Remark(("role",), f"role is ignored: {subject} is always a {role}", "remove it")
    for key, wanted in _ONLY_FOR.items():
        if getattr(form, key) and wanted != role:
            fixed = writer.name in (CONTROLLERS, DEPLOYERS)
            hint = "remove it" if fixed else f"remove it, or set role: {wanted}"
            cause = f"{to_camel(key)} is for a {wanted}, and {subject} is a {role}"
            yield Remark((to_camel(key),), cause, hint)
    if form.owner_kinds and writer.name == CONTROLLERS:
        yield Remark(("ownerKinds",), f"ownerKinds is ignored: {subject} is never `of`", "remove it")


def _unmatchable_names(form: WriterForm, writer: Writer) -> Iterator[Remark]:
    subject = f"writer {writer.name!r}"
    for index, kind in enumerate(form.owner_kinds):
        if not writer.deployer and not _OWNER_KIND.fullmatch(kind):
            hint = "write Kind.group, as in Canary.flagger.app; for a core kind, Kind.v1"
            yield Remark(("ownerKinds", index), f"{kind!r} of {subject} matches no owner", hint)
    for index, user in enumerate(form.users):
        if user.startswith("system:serviceaccount") and "*" not in user and not _ACCOUNT.fullmatch(user):
            hint = "write system:serviceaccount:NAMESPACE:NAME"
            yield Remark(("users", index), f"user {user!r} of {subject} is no service account", hint)
    for index, group in enumerate(form.groups):
        if group.startswith("system:serviceaccount:"):
            hint = "move it to users, or write system:serviceaccounts:NAMESPACE"
            yield Remark(("groups", index), f"group {group!r} of {subject} has the form of a user", hint)
