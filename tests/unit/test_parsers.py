"""Input that got past a parser's own error."""

import pytest

from webhook import manifests
from webhook.background import Expected
from webhook.policy import PolicyError, parse_policy

OUT_OF_RANGE = ['a: "\\U00110000"', 'a: "\\UFFFFFFFF"', f"%YAML 1.{'1' * 5000}\n---\na: 1"]


@pytest.mark.parametrize("text", OUT_OF_RANGE, ids=["escape", "huge escape", "version"])
def test_a_number_that_the_yaml_scanner_cannot_convert(text):
    with pytest.raises(Expected):
        manifests.documents(text, "file")
    with pytest.raises(PolicyError, match="out of range"):
        parse_policy(text)
