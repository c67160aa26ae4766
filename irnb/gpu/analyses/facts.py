"""What several analyses need, worked out once."""

from __future__ import annotations

from functools import cached_property

from irnb.gpu.analyses.affine import Affine
from irnb.gpu.analyses.uniformity import Uniformity
from irnb.gpu.kernel import KernelDescriptor
from irnb.gpu.shapes import ACCESSES, LOADS
from irnb.gpu.tree import Buffer, Node
from irnb.gpu.verifier import resolve


class Facts:
    def __init__(self, descriptor: KernelDescriptor) -> None:
        self.tree = resolve(descriptor)
        self.nodes = list(self.tree.body.walk())
        self.accesses = [node for node in self.nodes if node.kind in ACCESSES]

    @cached_property
    def uniformity(self) -> Uniformity:
        return Uniformity(self.tree)

    @cached_property
    def affine(self) -> Affine:
        return Affine(self.tree, self.uniformity)

    @cached_property
    def loads(self) -> dict[Buffer, list[Node]]:
        found: dict[Buffer, list[Node]] = {buffer: [] for buffer in self.tree.buffers}
        for node in self.accesses:
            if node.kind in LOADS:
                found[node.buffer].append(node)
        return found
