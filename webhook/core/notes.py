"""Public names for working out the holds that an object carries after a write."""

from webhook.core._cases import Restored
from webhook.core._judge import judge
from webhook.core._observe import observe
from webhook.core._own import keep_owned, leave_with_deployer, own
from webhook.core._record import holds_of
from webhook.core._restore.fates import fates
from webhook.core.holds import Hold
from webhook.core.merge import _tell
from webhook.core.policy import Rule
from webhook.core.values import Json
from webhook.core.write import Write

__all__ = ["displace", "keep_owned", "leave_with_deployer", "note"]


def displace(write: Write, rule: Rule, of: str, value: Json, created: int = 0) -> Hold:
    return write.displace(rule, of, value, created)


def note(write: Write, rules: list[Rule]) -> dict[str, Hold]:
    found = fates(write, rules, judge(observe(write, [rule for rule in rules if not rule.audit])))
    _tell(write, [], found)
    own(write, [], [], Restored([], [], [], found))
    return dict(write.holds.by_address) if found is None else holds_of(write, found)
