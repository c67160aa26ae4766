"""A script that uses all of irnb but native code, with what only POSIX has taken away from it.

test_hosts.py runs it in an ASCII locale, in a folder of its own. Other packages keep what they need.
"""

import builtins
import importlib
import mmap
import os
import pkgutil
import signal
import sys
import types
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

MODULES = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "termios", "tty", "keystone"}
NAMES = {
    os: "fork forkpty killpg setsid getuid geteuid getpgid waitid wait4 pread pwrite memfd_create uname"
    " sysconf sched_getaffinity O_NOFOLLOW O_NONBLOCK O_CLOEXEC WNOHANG mkfifo chown nice",
    signal: "SIGALRM SIGKILL SIGPIPE SIGHUP SIGCHLD SIGBUS SIGUSR1 SIGXCPU alarm setitimer pthread_kill"
    " pthread_sigmask ITIMER_REAL",
    mmap: "PROT_READ PROT_WRITE PROT_EXEC MAP_SHARED MAP_ANONYMOUS MADV_DONTNEED",
}
STRIPPED = {module.__name__: types.ModuleType(module.__name__) for module in NAMES}
for module, hidden in NAMES.items():
    vars(STRIPPED[module.__name__]).update({k: v for k, v in vars(module).items() if k not in hidden.split()})
STRIPPED["sys"] = types.ModuleType("sys")
vars(STRIPPED["sys"]).update(platform="unknown", __getattr__=lambda name: getattr(sys, name))
real_import = builtins.__import__


def bare_import(name, names=None, *rest, **options):
    if (names or {}).get("__name__", "").startswith("irnb"):
        if name in MODULES:
            raise ImportError(f"this host has no {name}")
        if name in STRIPPED:
            return STRIPPED[name]
    return real_import(name, names, *rest, **options)


builtins.__import__ = bare_import
warnings.filterwarnings("error", category=EncodingWarning, module="irnb")
assert sys.stdout.encoding == sys.getfilesystemencoding() == "ascii"

import irnb  # noqa: E402
import irnb_widgets  # noqa: E402
from irnb import cli  # noqa: E402

for package in (irnb, irnb_widgets):
    for found in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        if not found.name.endswith(("__main__", "child")):
            importlib.import_module(found.name)

TEXT = "naïve ✓"
Path("a.c").write_text(f'#include <stdio.h>\nint größe(int x) {{ puts("{TEXT}"); return 2 * x; }}\n', "utf-8")
for target in ("interp", "x86_64", "aarch64", "x86"):
    assert (
        cli.main(["run", "a.c", "--target", target, "--entry", os.fsdecode("größe".encode()), "--", "21"])
        == 0
    )
assert cli.main(["compile", "a.c", "-o", "a.o"]) == 0 and "größe".encode() in Path("a.o").read_bytes()
Path("bad.ir").write_text("func @f() {\n  ret ✓\n}\n", "utf-8")
assert cli.main(["opt", "bad.ir"]) == 1

module = irnb.load("a.c")
with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
    emulated = irnb.compile(module).function("größe")
assert emulated(4) == 8  # it prints to a stream that has no such letters
view = irnb.show(irnb.trace(module))
for name in ("view.html", "view.svg"):
    view.save(name)
assert "gr\\u00f6\\u00dfe" in (page := Path("view.html").read_text("utf-8")) or "größe" in page
assert irnb.equivalent(module["größe"], irnb.optimize(module)["größe"]).status != "refuted"


@irnb.function_pass
def hangs(func):
    while True:
        pass


with ThreadPoolExecutor(1) as pool:
    assert (
        "took more than 0.5 s"
        in irnb.fuzz(hangs, 1, size=10, timeout=0.5, executor=pool, progress=False).failures[0].reason
    )
print("done")
