"""Each text that irnb reads: samples of it, and what must hold of whatever its reader is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import irnb
from irnb import gpu
from irnb.frontend.runs import find_runs
from irnb.gpu.text import runs as kernel_runs
from irnb.gpu.verifier import resolve
from irnb.rules.syntax import read_rules
from irnb.support.source import make_source

TESTS = Path(__file__).parents[1]


@dataclass(frozen=True)
class Format:
    """`read` may raise `irnb.Error`. Once it has accepted a text, `use` may raise nothing at all."""

    patterns: tuple[str, ...]
    read: Callable
    use: Callable

    def samples(self):
        paths = [path for pattern in self.patterns for path in sorted(TESTS.glob(pattern))]
        return [path.read_text(encoding="utf-8") for path in paths]

    def check(self, text):
        """Whether the text is accepted."""
        try:
            found = self.read(text)
        except irnb.Error as error:
            assert str(error).encode("utf-8"), "the message is empty"
            return False
        self.use(found)
        return True


def _read_program(format_, text):
    find_runs(make_source(text))
    return irnb.parse(text, format_)


def _use_module(module):
    assert irnb.verify(module) == []
    assert str(irnb.parse(str(module), "ir")) == str(module)


def _read_kernel(text):
    kernel = gpu.parse(text)
    kernel_runs.find_runs(make_source(text), resolve(kernel), {})
    return kernel


def _use_kernel(kernel):
    assert gpu.verify(kernel) == []
    assert gpu.parse(kernel.to_json()) == kernel
    gpu.parse(str(kernel))


def _use_rules(rules):
    for rule in rules:
        assert read_rules(make_source(rule.text))[0].text == rule.text


def _program(format_, *patterns):
    return Format(patterns, partial(_read_program, format_), _use_module)


FORMATS = {
    "ir": _program("ir", "programs/*.ir"),
    "sea": _program("sea", "frontend/sea/programs/*.sea"),
    "llvm": _program("llvm", "input/samples/*.ll"),
    "place": _program("place", "frontend/place/programs/*.place"),
    "bril": _program("bril", "frontend/bril/programs/*.bril"),
    "bril-json": _program("bril", "frontend/bril/programs/*.json"),
    "rule": Format(
        ("input/samples/*.rules", "../irnb/rules/[bcf]*.rules"),
        lambda text: read_rules(make_source(text)),
        _use_rules,
    ),
    "kernel": Format(("gpu/kernels/*.kernel",), _read_kernel, _use_kernel),
    "json": Format(("gpu/kernels/*.json",), _read_kernel, _use_kernel),
}
