"""The rules that could have made an object's holds, for where the policy is gone or cannot be read."""

import re
from collections.abc import Iterator
from contextlib import suppress

from webhook.core.globs import Globs
from webhook.core.paths import PathError, parse
from webhook.core.policy import Basis, Rule, Writer
from webhook.core.references import References
from webhook.core.write import Write

_KEYLESS = re.compile(r"\[#[^]]*\]")
_USUAL = References("Ref", ("ARN", "ID", "Name"), ("from", "name"), ("from", "namespace"), "value", ())


def implied(write: Write, every: bool = False) -> Iterator[Rule]:
    """Each is to be tried on a hold's digest. Without `every`, only on holds that displaced a known value."""
    holds = write.holds.by_address.items()
    found = {(_KEYLESS.sub("[*]", at), hold.of) for at, hold in holds if hold.displaced or every}
    for address, of in sorted(found):
        with suppress(PathError):
            path = parse(address.removeprefix("."))
            terms = (Basis.HOLD, (Writer(of),), (), of, "")
            for depth in range(len(path.steps)):
                yield Rule("", Globs(), (path,), *terms, together=depth)
            if _USUAL.stem(path.tokens[-1]) and path.tokens[1:]:
                parent = parse("".join([*path.tokens[:-1], ".**"]).removeprefix("."))
                yield Rule("", Globs(), (parent,), *terms, references=_USUAL)
