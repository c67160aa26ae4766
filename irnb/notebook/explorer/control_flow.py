"""The CFG pane. Neighbouring versions of a function share a layout, so that its blocks hold still."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

from irnb.codegen.mir.printer import Listing
from irnb.ir.function import Block, Function
from irnb.notebook.explorer import listing, machine_ir
from irnb.notebook.explorer.profiles import block_counts
from irnb.notebook.explorer.session import Scene
from irnb.notebook.graphs import networks
from irnb_widgets import layout
from irnb_widgets.shared_layout import Union
from irnb_widgets.specs import Spec

_SMALL = 40  # instructions, up to which a CFG is legible with its code in it
_LABEL = "control-flow graph"
_WIDE_COUNT = 9_999_999  # leaves room for the counts of any version, without running it


def graph_of(scene: Scene, network: layout.Network, label: str, caption: str = "") -> Spec:
    focus = scene.options.get("focus", ())
    return layout.graph(network, label=label, subject=scene.name, language="ir", caption=caption, focus=focus)


def control_flow(scene: Scene) -> Spec:
    session, detail = scene.session, scene.options.get("detail")
    if isinstance(shown := scene.shown, Listing):
        return graph_of(scene, machine_ir.control_flow(shown, with_code=detail != "names"), _LABEL)
    func = scene.func
    # The choice is made once for all steps, so that the picture holds still.
    ends = (session.function(scene.name, step) or func for step in (0, session.last))
    with_code = detail == "code" if detail else max(each.size() for each in ends) <= _SMALL
    counts = block_counts(scene, scene.step) if scene.options.get("profile") else None
    notes: dict[Block, list[str]] = {}
    for name, found in listing.user_columns(scene).items():
        for block in (block for block in func.blocks if block in found):
            notes.setdefault(block, []).append(f"{name}: {found[block]}")
    network = networks.control_flow(func, with_code, counts, notes)
    if scene.is_in_back_end or notes or layout.is_large(network):
        return graph_of(scene, network, _LABEL)
    return _union_at(scene, with_code).graph(network, _LABEL, scene.name, "ir")


def _union_at(scene: Scene, with_code: bool) -> Union:
    """The versions are taken from the result backwards, and each union takes as many as it can."""
    wanted, is_counted = scene.session.versions(scene.name)[scene.step], bool(scene.options.get("profile"))
    key = ("unions", scene.name, with_code, is_counted)
    unions = cast("dict[int, Union]", scene.session.measured.setdefault(key, {}))  # by step
    while wanted not in unions:
        union, members = Union(), []
        for step, func in _versions(scene):
            if step not in unions:
                counts = dict.fromkeys((b.name for b in func.blocks), _WIDE_COUNT) if is_counted else None
                if not union.add(networks.control_flow(func, with_code, counts)):
                    break
                members.append(step)
        assert members, "an empty union takes any version"
        unions |= dict.fromkeys(members, union)
    return unions[wanted]


def _versions(scene: Scene) -> Iterator[tuple[int, Function]]:
    for step in sorted(set(scene.session.versions(scene.name)), reverse=True):
        if (func := scene.session.function(scene.name, step)) is not None:
            yield step, func
