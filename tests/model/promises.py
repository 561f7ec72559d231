"""The promises, for one field. This knows nothing of how the webhook keeps them. None is "absent"."""

from dataclasses import dataclass, field
from enum import Enum

Value = int | None
Allowed = dict[Value, str]
"""What may be stored, each with the limit of docs/limits.md that it relies on, or "" for none."""

UNSEEN = "Git's value was not seen: one more revert"
MISTAKEN = "Git's value was not seen: a change looks like a revert"
UNOWNED = "Git's value was not seen: a removal does not arrive"
ADOPTED = "client-side Helm adopts, then changes back"
READDED = "a deleted field is removed and added again"
RELEASE = "a `released` field that was taken during an outage conflicts until it is released"
DRIFT = "a drift correction that only removes or reorders looks like an adoption"
CONFLICT = "Git starts to declare a field that the controller added: 409"


class Broken(AssertionError):
    """A promise was not kept."""


class Author(Enum):
    GIT = "Git"
    CONTROLLER = "the controller"
    OTHER = "someone with no claim to it"
    UNSEEN = "the controller, over a value that was not Git's or during an outage"


@dataclass
class Tool:
    """What a deployer does by itself."""

    corrects_drift: bool
    hides_adoption: bool
    client_side: bool
    patches_drift: bool
    """It corrects drift with a patch, whose fields its own later apply does not remove."""


@dataclass
class Field:
    until: str | None
    """None if no rule names it."""
    git: Value = None
    live: Value = None
    author: Author = Author.GIT
    displaced: set[Value] = field(default_factory=set)
    """Under `released`: the values to which the controller can return, and so end its hold."""
    mistakable: Allowed = field(default_factory=dict)

    def controller_wrote(self, value: Value, online: bool) -> None:
        if self.until is None:
            return self.other_wrote(value, online)
        if online and self.author is Author.GIT and self.live == self.git:
            self.author, self.displaced, self.mistakable = Author.CONTROLLER, {self.git}, {}
        elif not online or self.author is not Author.CONTROLLER:
            self.lose_sight()
        elif value in self.displaced:
            if self.displaced == {self.git}:
                self.author, self.displaced = Author.GIT, set()
            else:
                self.lose_sight()
        self.live = value

    def other_wrote(self, value: Value, online: bool) -> None:
        if self.until and not online and self.author in (Author.CONTROLLER, Author.UNSEEN):
            self.lose_sight()
        else:
            self.author, self.displaced, self.mistakable = Author.OTHER, set(), {}
        self.live = value

    def lose_sight(self) -> None:
        self.author = Author.UNSEEN
        self.mistakable |= dict.fromkeys({self.live, *self.displaced}, MISTAKEN)

    def allowed(self, git: Value, tool: Tool) -> Allowed:
        """What a deploy of `git` may leave, with the webhook running."""
        changed, kept = git != self.git, self.live
        if self.author is Author.CONTROLLER and (self.until == "released" or not changed):
            return {kept: ""}
        allowed = {kept: self.mistakable[git]} if git in self.mistakable and changed else {}
        if self.author is Author.UNSEEN:
            if self.until == "released" or not changed:
                return {git: UNSEEN, kept: ""}
            if git is None:
                allowed.setdefault(kept, UNOWNED)
        # A deployer removes only what it owns, and one that compares manifests sends only their difference.
        if self.author is Author.OTHER and (git is None or not (changed or tool.corrects_drift)):
            allowed[kept] = ""
        if self.author is Author.GIT and not changed:
            allowed[kept] = ""
        return allowed | {git: ""}

    def deployed(self, git: Value, stored: Value, tool: Tool, online: bool) -> None:
        held = self.author in (Author.CONTROLLER, Author.UNSEEN)
        adopted = held and stored == git == self.live
        if held and not online:
            self.lose_sight()
        elif stored != git:
            if self.author is Author.CONTROLLER and self.until == "released":
                self.displaced.add(git)
            elif git != self.git:
                if held:
                    self.lose_sight()
                else:
                    self.author = Author.OTHER
        elif adopted and (tool.hides_adoption or (git is None and tool.client_side)):
            limit = ADOPTED if tool.hides_adoption else READDED
            self.mistakable |= dict.fromkeys(self.displaced, limit)
            self.author = Author.UNSEEN
        elif stored != self.live or self.author is Author.CONTROLLER:
            patched = tool.patches_drift and git == self.git and git is not None
            self.author, self.displaced, self.mistakable = Author.OTHER if patched else Author.GIT, set(), {}
        self.git, self.live = git, stored
