"""Orders, dominators, frontiers, loops, liveness and def-use on random graphs, against networkx."""

import random

import networkx as nx
import pytest

import irnb
from irnb.analysis.defuse import def_use
from irnb.analysis.liveness import liveness
from irnb.analysis.loops import loop_forest
from irnb.ir.checks.dominance import dominator_tree, reverse_postorder
from irnb.ir.checks.frontiers import frontiers

SEEDS = range(60)


def random_function(seed):
    """A function in the linear form, and the graph of its reachable blocks."""
    rng = random.Random(seed)
    count = rng.randint(2, 24)
    lines = ["func @f(%a: i1, %b: i1, %c: i1) {", "entry:", "jmp b0"]
    for n in range(count):
        lines.append(f"b{n}:")
        lines += [f"%{rng.choice('abc')} = copy %{rng.choice('abc')}" for _ in range(rng.randint(0, 2))]
        near, far = min(n + 1, count - 1), rng.randrange(count)
        lines.append(rng.choice(["ret", f"jmp b{far}", *[f"br %{rng.choice('abc')}, b{near}, b{far}"] * 8]))
    func = irnb.parse("\n".join([*lines, "}"]))["f"]
    graph = nx.DiGraph((block, succ) for block in func.blocks for succ in block.succs)
    return func, graph.subgraph({func.entry, *nx.descendants(graph, func.entry)})


@pytest.mark.parametrize("seed", SEEDS)
def test_dominators_and_frontiers(seed):
    func, graph = random_function(seed)
    tree, idom = dominator_tree(func), nx.immediate_dominators(graph, func.entry)
    expected = nx.dominance_frontiers(graph, func.entry)
    order = reverse_postorder(func)
    assert set(order) == set(graph)
    for block in order[1:]:
        assert tree.idom[block.id] is idom[block]
        assert order.index(idom[block]) < order.index(block)
        assert set(frontiers(func)[block.id]) == expected[block]
        without = nx.descendants(nx.restricted_view(graph, [block], []), func.entry) | {func.entry}
        assert {other for other in order if tree.dominates(block, other)} == set(graph) - without


@pytest.mark.parametrize("seed", SEEDS)
def test_loops_are_the_nested_strong_components(seed):
    func, graph = random_function(seed)
    forest = loop_forest(func)

    def check(region, loops):
        parts = [c for c in nx.strongly_connected_components(region) if region.subgraph(c).number_of_edges()]
        assert {frozenset(loop.blocks) for loop in loops} == set(map(frozenset, parts))
        for loop in loops:
            entries = {b for b in loop.blocks if any(p not in loop for p in graph.predecessors(b))}
            assert loop.irreducible == (entries != {loop.header})
            check(region.subgraph(set(loop.blocks) - {loop.header}), loop.children)

    check(graph, [loop for loop in forest.loops if loop.parent is None])
    for block in graph:
        assert forest.depth[block.id] == sum(block in loop for loop in forest.loops)


def readers(starts, reg):
    """The instructions that read `reg` on some path from `starts` on which nothing assigns it."""
    found, seen, pending = set(), set(), list(starts)
    while pending:
        if (instr := pending.pop()) not in seen:
            seen.add(instr)
            found |= {instr} if reg in instr.uses() else set()
            if instr.definition() is not reg:
                pending += [instr.next] if instr.next else [succ.first for succ in instr.block.succs]
    return found


@pytest.mark.parametrize("seed", SEEDS)
def test_liveness_and_reaching_definitions(seed):
    func, graph = random_function(seed)
    live, chains = liveness(func), def_use(func)
    for block in graph:
        after = [succ.first for succ in block.succs]
        assert set(live.live_in(block)) == {reg for reg in func.params if readers([block.first], reg)}
        assert set(live.live_out(block)) == {reg for reg in func.params if readers(after, reg)}
        for instr in block.instrs[:-1]:
            assert set(chains.users(instr)) == readers([instr.next], instr.result)


def test_a_phi_input_is_live_out_of_its_own_predecessor_only():
    func = irnb.parse("""func @f(%c: i1, %x: i32, %y: i32) -> i32 {
        entry: br %c, left, right
        left: jmp join
        right: jmp join
        join: %z = phi [left: %x], [right: %y]
          ret %z
    }""")["f"]
    live = liveness(func)
    assert [str(live.live_out(func[name])) for name in ("left", "right")] == ["[%x]", "[%y]"]
    assert live.live_in(func["join"]) == []


def test_an_edit_outdates_only_the_analyses_that_it_could_change():
    func, _ = random_function(3)
    tree, live = dominator_tree(func), liveness(func)
    assert dominator_tree(func) is tree and liveness(func) is live
    reader = next(instr for instr in func.instructions() if instr.args)
    reader.set_arg(0, func.params[0])
    assert dominator_tree(func) is tree and liveness(func) is not live
    func.entry.terminator.set_target(0, func.blocks[2])
    assert dominator_tree(func) is not tree
