"""Paired keys, searches and summaries, from Python."""

import pytest

import weir
from support import star

# An answer takes 0.85 ms of the link.
ANSWERS = star({"kind": "flow", "from": "h1", "to": "h0", "bytes": "100KB", "deadline": "1s"})


def test_a_search_of_paired_keys_gives_the_largest_value_of_each():
    pairs = {("transport.kind", "traffic.0.deadline"): [("pdq", "2.4ms"), ("d3", "100us")]}
    senders = {"traffic.0.from": [f"h1..h{last}" for last in range(1, 5)]}
    sweep = weir.sweep(
        ANSWERS, pairs, search=senders, condition="deadlines_met>=1", summary_only=True
    )
    largest = sweep.largest.fillna({"traffic.0.from": ""})
    assert list(largest["traffic.0.deadline_ns"]) == [2.4e6, 1e5]
    assert list(largest["traffic.0.from"]) == ["h1..h2", ""]
    assert list(largest["next"]) == ["h1..h3", "h1..h1"]
    with pytest.raises(weir.InputError, match="no flows.csv"):
        _ = sweep.result(sweep.runs.run[0]).flows


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"search": {"seed": [1, 2]}}, "takes one key and a `condition`"),
        ({"search": {"traffic.0.bytes": [1, 2]}, "condition": "drops"}, "write a figure"),
        ({"vary": {("transport.kind", "seed"): ["reno"]}}, "write a tuple"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(weir.InputError, match=message):
        weir.sweep(ANSWERS, **options)
