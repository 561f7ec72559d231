"""Public names for never storing a reference beside its resolved value."""

from dataclasses import replace

from webhook.core._cases import Edit, Restored, Sent
from webhook.core._judge import judge
from webhook.core._observe.controller import cases
from webhook.core._own import own
from webhook.core._restore import references as _references
from webhook.core.policy import Rule
from webhook.core.references import References
from webhook.core.reverts import _edits
from webhook.core.write import Write


def keep_references(write: Write, rule: Rule, references: References) -> list[Edit]:
    rule = replace(rule, references=replace(references, store="reference"))
    return _edits(write, rule, judge([case for case in cases(write, rule) if case.sent is Sent.RESOLVED]))


def separate(write: Write, rule: Rule, references: References) -> None:
    result = write.result
    dropped = _references.separate(write, rule, references)
    if rule.audit:
        write.result = result
    else:
        own(write, [], [], Restored([], [], dropped, None))
