"""DOT output, as Graphviz itself reads it."""

from pathlib import Path
from xml.etree import ElementTree

import pygraphviz
import pytest

import irnb

PROGRAMS = Path(__file__).parents[1] / "programs"


def graph_of(module):
    return pygraphviz.AGraph(string=irnb.dump(module, "dot"))


def edges_of(graph):
    def name(node):
        return node.attr["label"].split(":")[0]

    ends = ((*(edge[::-1] if edge.attr["dir"] == "back" else edge), edge) for edge in graph.edges())
    return {
        (name(source), name(target), edge.attr["label"] or edge.attr["color"])
        for source, target, edge in ends
    }


def test_the_control_flow_graph():
    assert edges_of(graph_of(irnb.load(PROGRAMS / "gcd.ir"))) == {
        ("entry", "loop", None),
        ("loop", "done", "true"),
        ("loop", "step", "false"),
        ("step", "loop", None),
    }


def test_the_sea_chains_what_is_pinned_and_lets_the_rest_float():
    edges = edges_of(graph_of(irnb.optimize(irnb.load(PROGRAMS / "gcd.ir"), "float")))
    control = {(a.split()[0], b.split()[0]) for a, b, colour in edges if colour == "#d55e00"}
    assert control == {
        *[
            ("START", "END"),
            ("END", "LOOP_BEGIN"),
            ("LOOP_BEGIN", "IF"),
            ("IF", "IF_TRUE"),
            ("IF", "IF_FALSE"),
        ],
        *[("IF_TRUE", "RETURN"), ("IF_FALSE", "%r"), ("%r", "END")],
    }
    assert {b for a, b, _ in edges if a.startswith("%zero")} == {"IF %zero"}


@pytest.mark.parametrize("passes", ["O0", "float"])
def test_names_are_drawn_as_they_are_printed(passes):
    name = r'"<b>&amp;\\N\"{|}é"'
    module = irnb.parse(f"func @{name}(%{name}: i32) -> i32 {{\n{name}:\n%y = add %{name}, 1\nret %y\n}}")
    svg = graph_of(irnb.optimize(module, passes)).draw(format="svg", prog="dot")
    texts = [
        text.text.replace("\xa0", " ").strip() for text in ElementTree.fromstring(svg).findall(".//{*}text")
    ]
    assert f"%y = add %{name}, 1" in texts
    assert f"func @{name}(%{name}: i32) -> i32" in texts


@pytest.mark.parametrize("path", sorted(PROGRAMS.glob("*.ir")), ids=lambda path: path.stem)
def test_every_block_is_a_node(path):
    module = irnb.load(path)
    assert len(graph_of(module)) == sum(len(func.blocks) for func in module)
    sea = irnb.optimize(module, "float")
    assert len(graph_of(sea)) > sea.size()
