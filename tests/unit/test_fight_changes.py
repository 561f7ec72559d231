import pytest

from webhook.fights.changes import Comparison


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            [{"host": "a", "w": 1}, {"host": "b", "w": 2}],
            [{"host": "b", "w": 1}, {"host": "a", "w": 1}],
            "[host=b].w",
        ),
        ([{"to": {"host": "a"}, "w": 1}], [{"to": {"host": "a"}, "w": 2}], "[to.host=a].w"),
        ([{"name": "a"}], [{"name": "a"}, {"name": "b"}], "[name=b]"),
        ([{"name": "a"}, {"name": "b"}], [{"name": "b"}, {"name": "a"}], ""),
        ([{"w": 1}], [{"w": 2}], ""),
        ([1], [True], ""),
    ],
)
def test_list_elements_go_by_key_never_by_position(old, new, expected):
    (change,) = Comparison({"items": old}, {"items": new}).changes()
    assert "".join(change.address) == ".items" + expected
