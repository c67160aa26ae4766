"""The toolkit without a browser."""

import itertools
import random
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from irnb_widgets import Diff, Graph, HeatMap, Table, Timeline, alignment, layout


def test_views_read_as_text():
    assert repr(Table(["name", "n"], [("one", 1)])) == "   name  n\n   one   1"
    assert repr(Graph(nx.DiGraph([("a", "b")]))) == "   a  -> b\n   b"
    assert repr(HeatMap(np.array([[1, 2.5]]), ["r"], ["x", "y"])) == "   x  y\nr  1  2.5"
    assert repr(Diff("a\nb", "a\nc")).split("\n")[-1].split() == ["−", "b", "+", "c"]
    assert repr(Timeline([("one", "a"), ("same", "a"), ("two", "a\nb")])).startswith("one (1) > two (2)")


def test_empty_and_odd_data():
    for view in (
        Table([], []),
        Graph(nx.DiGraph()),
        HeatMap([]),
        Diff("", ""),
        HeatMap([[float("nan"), -1]]),
    ):
        assert any("application/javascript" in output for output in view._saved_outputs().values())
    assert "(1, 2)" in repr(Graph(nx.MultiGraph([((1, 2), 3), ((1, 2), 3), (3, 3)])))
    assert "a" in repr(Graph(nx.DiGraph([("a", "b", {"kind": 3, "label": 2.5, "weight": object()})])))


@pytest.mark.parametrize("most", [0, 10**6])
@given(st.lists(st.sampled_from("abcdefgh")), st.lists(st.sampled_from("abcdefgh")))
def test_an_alignment_covers_both_sides_in_order(most, before, after):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(alignment, "_MAX_COMPARED", most)
        stretches = alignment.align(before, after)
    assert [n for _, olds, _ in stretches for n in olds] == list(range(len(before)))
    assert [n for _, _, news in stretches for n in news] == list(range(len(after)))
    assert all(
        [before[n] for n in olds] == [after[n] for n in news] for same, olds, news in stretches if same
    )


def test_a_long_diff_finds_the_one_change():
    before = [str(n) for n in range(5000)]
    changed = [
        (olds, news) for same, olds, news in alignment.align(before, before[:70] + before[71:]) if not same
    ]
    assert changed == [(range(70, 71), range(70, 70))]


@pytest.mark.parametrize("seed", range(8))
def test_boxes_stay_apart_and_inside_their_groups(seed):
    rng = random.Random(seed)
    network = nx.gnm_random_graph(14, 20, seed=seed, directed=True)
    for data in network.nodes.values():
        data |= {
            "lines": ["x" * rng.randrange(30)] * rng.randrange(3),
            "groups": ["a", "b"][: rng.randrange(3)],
        }
    spec = layout.graph(network)

    def overlap(a, b):
        return all(a[p] + 1 < b[p] + b[s] and b[p] + 1 < a[p] + a[s] for p, s in ("xw", "yh"))

    assert not any(overlap(a, b) for a, b in itertools.combinations(spec["nodes"], 2))
    for node, data in zip(spec["nodes"], network.nodes.values(), strict=True):
        assert [group["label"] for group in spec["groups"] if overlap(group, node)] == data["groups"]
    for edge in spec["edges"]:
        (x, y), head = edge["tip"][0], spec["nodes"][edge["to"]]
        assert overlap({"x": x - 4, "y": y - 4, "w": 8, "h": 8}, head)


def test_a_graph_saves_and_draws(tmp_path):
    text = '<b>"$x$" \\N {}'
    view = Graph(nx.DiGraph([(text, "node", {"label": "$"})]))
    for suffix, start in {"svg": b"<svg", "png": b"\x89PNG", "pdf": b"%PDF", "html": b"<!doctype"}.items():
        view.save(tmp_path / f"graph.{suffix}")
        assert (tmp_path / f"graph.{suffix}").read_bytes().startswith(start)
    assert text in list(ElementTree.parse(tmp_path / "graph.svg").getroot().itertext())
    assert text in [each.get_text() for each in view.draw(Figure().add_subplot()).texts]
