"""Keystone and clang's assembler. conftest.py has each check the other on all that any test emits."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import irnb
from irnb.codegen.emit import encoder
from irnb.codegen.emit.encoder import Clang, Keystone, encoder_for
from irnb.support.diagnostics import Error
from tests.support import disagreements

ROOT = Path(__file__).parents[2]


def test_the_comparison_finds_a_known_fault_of_keystone():
    texts = ["push 0xffff", "mov eax, 0x10", "test ecx, edx"]
    found = disagreements("x86_64", dict(zip(texts, Keystone("x86_64").encode(texts), strict=True)))
    assert len(found) == 1 and "push 0xffff" in found[0]


@pytest.mark.parametrize("kind", [Keystone, Clang])
def test_a_refusal_names_the_instruction(kind):
    with pytest.raises(Error, match="refused `frob x0`"):
        kind("aarch64").encode(["ret", "frob x0", "nop"])


def test_clang_leaves_no_symbol_unresolved():
    with pytest.raises(Error, match="symbol"):
        Clang("x86_64").encode(["mov eax, dword ptr [rbz]"])


def test_the_choice(monkeypatch):
    for choice, kind in (("", Keystone), ("clang", Clang), ("keystone", Keystone)):
        monkeypatch.setenv("IRNB_ASSEMBLER", choice)
        assert type(encoder_for("x86_64")) is kind
    monkeypatch.setenv("IRNB_ASSEMBLER", "gas")
    with pytest.raises(Error, match="keystone or clang, not 'gas'"):
        encoder_for("x86_64")
    monkeypatch.setattr(encoder, "clang_command", lambda: None)
    with pytest.raises(Error, match="pip install ziglang"):
        Clang("x86_64")


def test_the_conformance_programs_with_keystone_unimportable(tmp_path):
    """On the target of the hosts that lack keystone. The suite ends by comparing the two encoders on all."""
    target = "aarch64"
    (tmp_path / "keystone.py").write_text("raise ImportError('no wheel for this host')")
    path = os.pathsep.join([str(tmp_path), *sys.path])
    command = [sys.executable, "-m", "benchmarks.corpus", "--only", "conformance", "--target", target]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0 and "0 wrong" in done.stdout and "by Clang" in done.stdout, done


def test_clang_assembles_a_module_in_one_batch(monkeypatch):
    batches, assemble = [], Clang.assemble
    monkeypatch.setenv("IRNB_ASSEMBLER", "clang")
    monkeypatch.setattr(Clang, "assemble", lambda self, texts: batches.append(texts) or assemble(self, texts))
    text = "".join(
        f"func @f{n}(%x: i32) -> i32 {{\n%y = xor %x, {98765 + n}\nret %y\n}}\n" for n in range(60)
    )
    executable = irnb.compile(irnb.parse(text))
    assert len(batches) == 1 and executable.run("f7", 1).value == 98772 ^ 1
