"""Linking our object files with gcc, and running the result, on any target."""

import subprocess

from irnb.driver.objects import compile_object
from irnb.runtime.engines import host_target
from tests.support import tool

_TOOLS = {
    "x86_64": ("x86_64-linux-gnu", "qemu-x86_64"),
    "aarch64": ("aarch64-linux-gnu", "qemu-aarch64"),
    "x86": ("i686-linux-gnu", "qemu-i386"),
}


def gcc(target, *words, cwd):
    """A warning is a failure, so code that needs text relocations or an executable stack does not pass."""
    command = [tool(f"{_TOOLS[target][0]}-gcc"), "-Wl,--fatal-warnings,-z,text", *words]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr


def execute(target, program, *argv):
    triple, qemu = _TOOLS[target]
    prefix = [] if target == host_target() else [tool(qemu), "-L", f"/usr/{triple}"]
    done = subprocess.run([*prefix, program, *argv], capture_output=True, encoding="utf-8", timeout=120)
    assert done.returncode == 0, done
    return done.stdout


def link_and_run(module, target, folder, *options, argv=()):
    """What the module prints. `options` go to gcc, and may name files in `folder`."""
    (folder / "ours.o").write_bytes(compile_object(module, target))
    gcc(target, "ours.o", *options, "-lm", "-o", "program", cwd=folder)
    return execute(target, folder / "program", *argv)
