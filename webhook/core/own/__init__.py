"""Own: the owners in managedFields. No other stage changes them."""

from webhook.core.cases import Edit, Evidence, Move, Restored, Role, Sent, Side, Verdict
from webhook.core.digests import unpack
from webhook.core.fieldsets import FieldSet, Steps, members, subtree
from webhook.core.holds import RESTORED
from webhook.core.identity import Style
from webhook.core.own.debts import credit_unowned, repay, repay_restored, repay_unit
from webhook.core.own.guards import guard
from webhook.core.ownership import Claim, Manager
from webhook.core.policy import Rule
from webhook.core.units import Unit
from webhook.core.values import ABSENT, Json
from webhook.core.write import Write

_PASSES = ((Move.FROM_DEPLOYER, Move.FORCED), (Move.FROM_CONTROLLER, Move.SCALED, Move.HANDED_BACK))
"""Units in one atomic value share their owners, so those of kept units go first. Other moves follow fates."""


def own(write: Write, guarded: list[Rule], verdicts: list[Verdict], restored: Restored) -> None:
    ownership = write.ownership
    if restored.edits:
        _follow_edits(write, restored.edits)
    for at in restored.emptied:
        if (claim := ownership.claim(write.new, at)).exact:
            ownership.restore(claim)
    for moves in _PASSES if verdicts else ():
        for verdict in verdicts:
            if verdict.move in moves:
                _move(write, verdict)
    for claim in restored.dropped:
        if claim.exact:
            ownership.transfer(claim, list(ownership.after), [])
    for verdict in restored.fates or ():
        if verdict.move:
            _move(write, verdict)
    if guarded:
        guard(write, guarded)
        # A write that puts a deployer's entry back looks like that deployer's, though not like its apply.
        if RESTORED in write.old_annotations and write.who.style is not Style.APPLY:
            repay_restored(write, guarded)
    # A hold vouches for these, so they come after the guards.
    for case, _, _, _, move in verdicts:
        if move is Move.FROM_DEPLOYER and case.hold:
            credit_unowned(write, case.unit, case.hold)
    for case, _, _, _, move in verdicts if write.ended else ():
        for field in case.undeclared if move is Move.REPAID else ():
            if case.hold and field.claim:
                repay(write, case.hold, field.claim.steps, [write.own_entry()])
        if move is Move.LEFT and case.hold and case.unit.address in write.ended:
            repay_unit(write, case.unit, case.hold, write.digests)


def _move(write: Write, verdict: Verdict) -> None:
    case, ownership, entry = verdict.case, write.ownership, write.own_entry()
    rule, unit = case.rule, case.unit
    if verdict.move is Move.SCALED:
        _keep_owned(write, rule, unit)
    if verdict.move is Move.DECLARED or (verdict.move is Move.SCALED and case.evidence is Evidence.WATCH):
        return _leave_with_deployer(write, rule, unit)
    for field in unit.fields:
        claim = write.claim(field, write.result)
        owners = ownership.owners(claim, ownership.after)
        controllers = [m for m in owners if write.role(m, rule) is Role.CONTROLLER]
        match verdict.move:
            case Move.FROM_DEPLOYER:
                declared = _leaves(ownership.incoming.get(entry), claim)
                left = _leaves(ownership.after.get(entry), claim) - declared
                # A controller that applied a leaf must own it again, to be able to prune it.
                if case.hold and (applied := unpack(case.hold.applied)):
                    theirs = {leaf for leaf in left if write.digests.place(leaf) in applied}
                    ownership.transfer(claim, [entry], [Manager(case.hold.by, "Apply")], theirs)
                ownership.transfer(claim, [entry], [], left)
            case Move.FORCED:
                declared = _leaves(ownership.incoming.get(entry), claim)
                incoming = ownership.owners(claim, ownership.incoming)
                deployers = [*dict.fromkeys([entry, *filter(write.is_deployers, owners)])]
                if entry not in (staying := _wary(write, deployers)):
                    continue
                # Two deployers would take a field from each other for ever.
                losers = [m for m in owners if incoming.get(m) != owners[m] and m not in staying]
                ownership.transfer(
                    claim, controllers + losers, [entry], None if unit.is_reference else declared
                )
            case Move.FROM_CONTROLLER:
                # An apply has declared what it adopts already. An update shows no unchanged field.
                adopts = case.sent is Sent.ADOPTED and entry.operation == "Update"
                heirs = [] if not adopts else [entry] if entry.name else _updater(write, rule)
                if rule.is_open and case.hold:
                    controllers += [m for m in owners if m.name == case.hold.by and m != entry]
                ownership.transfer(claim, controllers, heirs)
            case Move.RETURNED | Move.HANDED_BACK:
                # A third party that applies the value declares it, and will want to change or prune it.
                own = [
                    m
                    for m in owners
                    if m.name == entry.name and (case.side is Side.OF or m.operation == "Update")
                ]
                if heirs := write.appliers(rule, unit):
                    _bequeath(write, unit, claim, controllers + own, heirs)
                    # A deployer that no rule is against has applied what these declare, so they share it.
                    for heir in heirs if write.who.deployer and not unit.is_reference else ():
                        if (part := subtree(ownership.before[heir], claim.steps)) is not None:
                            ownership.put(heir, claim, part)
                else:
                    ownership.transfer(claim, controllers + own, _updater(write, rule) if claim.exact else [])


def _wary(write: Write, deployers: list[Manager]) -> list[Manager]:
    """Two owners of a held value conflict with each other, so one that always forces gives way."""
    if not deployers[1:]:
        return deployers
    forcing = {m for m in deployers if any(w.forces for w in write.policy.recognise("", (), m.name))}
    wary = [m for m in deployers if m not in forcing]
    return wary if any(m.operation == "Apply" for m in wary) else deployers


def _updater(write: Write, rule: Rule) -> list[Manager]:
    """Return the client-side deployer that wrote last. Its own revert would have made it the owner."""
    updaters = [m for m in write.ownership.before if m.operation == "Update" and write.is_deployers(m)]
    return [manager for manager in updaters if manager.name in rule.against_managers][-1:]


def _leaves(fields: FieldSet | None, claim: Claim) -> set[Steps]:
    part = subtree(fields, claim.steps)
    return set() if part is None else set(members(part, claim.steps))


def _bequeath(
    write: Write, unit: Unit, claim: Claim, sources: list[Manager], heirs: list[Manager], held: bool = False
) -> None:
    """A deployer inherits only the leaves that it declared. A reference's value is that reference."""
    ownership, hold = write.ownership, write.holds.by_address.get(unit.address)
    if not claim.exact:
        heirs = [heir for heir in heirs if subtree(ownership.before[heir], claim.steps) is not None]
    if unit.is_reference or not claim.exact:
        return ownership.transfer(claim, sources if heirs else [], _wary(write, heirs) if held else heirs)
    deleted, noted = (unpack(hold.deleted), hold.appliers) if hold else (set(), ())
    offered = {leaf for manager in sources for leaf in _leaves(ownership.after.get(manager), claim)}
    parents = {leaf[:depth] for leaf in offered for depth in range(len(claim.steps), len(leaf))}

    def declares(heir: Manager, leaf: Steps) -> bool:
        node = subtree(ownership.before[heir], leaf)
        if node is not None:
            return not node or "." in node or leaf not in parents
        if heir.name not in noted:
            return False
        return write.digests.place(leaf) in deleted if deleted else write.digests.absent(unit.old)

    shares: dict[tuple[Manager, ...], set[Steps]] = {}
    for leaf in offered:
        declaring = [heir for heir in heirs if declares(heir, leaf)]
        shares.setdefault(tuple(_wary(write, declaring) if held else declaring), set()).add(leaf)
    for each, leaves in shares.items():
        if each:
            ownership.transfer(claim, sources, each, None if leaves == offered else leaves)


def _follow_edits(write: Write, edits: list[Edit]) -> None:
    ownership = write.ownership
    done = set()
    for field, value in edits:
        claim = write.claim(field)
        if claim in done:
            continue
        done.add(claim)
        if value is not field.old:
            if claim.exact and value is ABSENT:
                ownership.transfer(claim, list(ownership.after), [])
        # An atomic value with a real change in it stays with the deployer that made the change.
        elif claim.exact or not write.who.deployer or not write.changes_around(field, write.result):
            ownership.restore(claim)


def _leave_with_deployer(write: Write, rule: Rule, unit: Unit) -> None:
    """Let a deployer that applied a field server-side go on owning it, in the controller's form.

    Its next apply then meets no conflict, which would be refused before admission, and a removal from
    Git arrives as a removal.
    """
    heirs, name = write.appliers(rule, unit), write.who.manager
    for field in unit.fields if heirs else ():
        claim = write.claim(field, write.result)
        # A write that shows no field manager is an update.
        sources = [
            m
            for m in write.ownership.owners(claim, write.ownership.after)
            if (m.name == name if name else m.operation == "Update") or write.role(m, rule) is Role.CONTROLLER
        ]
        if sources:
            _bequeath(write, unit, claim, sources, heirs, held=True)


def _keep_owned(write: Write, rule: Rule, unit: Unit) -> None:
    """Give an autoscaler's count the owner that the API server leaves out.

    A Scale omits 0, so it takes scaling to 0 for a removal, and it tracks no write to a Scale with no owner.
    """
    ownership, watched = write.ownership, write.condition(rule)
    if ownership.after or (watched and not ownership.before):
        return
    names = [name for name in rule.of_managers.patterns if "*" not in name]
    own = [Manager(name, "Update", "scale", write.new.get("apiVersion", "")) for name in names[:1]]
    for manager in (write.appliers(rule, unit) if watched else []) or own:
        for field in unit.fields:
            ownership.put(manager, write.claim(field), {})


def with_owners(write: Write) -> Json:
    """Return the result with its managedFields. Their form depends on whether anything else is stored."""
    result, ownership = write.result, write.ownership
    futile = ownership.moves_back() and write.undone
    if not (futile or ownership.repaired) and (result is write.new or not ownership.before):
        return result
    undone = write.undone
    # An update that is undone entirely never happened. An apply may still have declared something.
    if futile:
        entries = write.old["metadata"]["managedFields"]
    elif undone and write.edited and write.who.style is not Style.APPLY:
        entries = ownership.unchanged_entries() or None
    else:
        entries = ownership.entries(undone)
    if entries is None or entries == result["metadata"].get("managedFields"):
        return result
    return result | {"metadata": result["metadata"] | {"managedFields": entries}}
