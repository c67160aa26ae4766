"""The `irnb` kernel: IPython with the magics loaded, and help inside their cells."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ipykernel.ipkernel import IPythonKernel
from ipykernel.kernelapp import IPKernelApp

from irnb.notebook import editor


class Kernel(IPythonKernel):
    def __init__(self, **options: object) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        assert self.shell is not None and self.shell.extension_manager is not None
        self.shell.extension_manager.load_extension("irnb")
        self._variables = self.shell.user_ns

    def do_complete(self, code: str, cursor_pos: int | None) -> Any:  # noqa: ANN401
        ours = editor.complete(code, len(code) if cursor_pos is None else cursor_pos, self._variables)
        return ours or super().do_complete(code, cursor_pos)  # type: ignore[no-untyped-call]

    def do_inspect(
        self, code: str, cursor_pos: int, detail_level: int = 0, omit_sections: Collection[str] = ()
    ) -> Any:  # noqa: ANN401
        ours = editor.inspect(code, cursor_pos, self._variables)
        return ours or super().do_inspect(code, cursor_pos, detail_level, omit_sections)  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    IPKernelApp.launch_instance(kernel_class=Kernel)
