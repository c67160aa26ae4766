"""A whole kernel as users hold it, with its text and its JSON. `descriptor.py` has its parts."""

from __future__ import annotations

from dataclasses import dataclass

from irnb.gpu.descriptor import BindingLayout, Dispatch, KernelBody, bodies_of
from irnb.gpu.storage import read_json, write_json
from irnb.gpu.text.printer import format_kernel
from irnb.gpu.verifier import resolve
from irnb.support.diagnostics import Error
from irnb.support.source import make_source


@dataclass(slots=True)
class KernelDescriptor:
    """A GPU kernel. `str` gives its text form."""

    id: str
    bindings: BindingLayout
    dispatch: Dispatch
    body: KernelBody

    def __str__(self) -> str:
        try:
            return format_kernel(resolve(self))
        except Error:
            return repr(self)

    def size(self) -> int:
        """The number of ops, in all bodies."""
        return sum(len(body.ops) for body in bodies_of(self))

    def to_json(self) -> str:
        return write_json(self)

    @staticmethod
    def from_json(text: str | bytes) -> KernelDescriptor:
        """Read what `to_json` wrote, in this release or an earlier one. It is not verified."""
        return KernelDescriptor(*read_json(make_source(text)))
