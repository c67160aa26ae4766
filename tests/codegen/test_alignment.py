"""Arguments and functions keep their alignment. Each `.out` is what gcc's build prints."""

from pathlib import Path

import pytest

import irnb
from irnb.codegen.target import TARGET_NAMES
from irnb.runtime.engines import host_target


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parent / "aligned").glob("*.c")), ids=lambda p: p.stem
)
@pytest.mark.parametrize("target", TARGET_NAMES)
def test_programs(path, target):
    module, expected = irnb.load(path, target=target), path.with_suffix(".out").read_text()
    assert irnb.run(module, "main").stdout == expected
    assert irnb.run(module, "main", target=target).stdout == expected
    exported = irnb.parse(irnb.dump(irnb.parse(str(module)), "llvm"))
    executable = irnb.compile(irnb.optimize(exported), target)
    assert executable.run("main", native=target == host_target()).stdout == expected


@pytest.mark.parametrize("target", ["interp", *TARGET_NAMES])
def test_an_aligned_argument_from_python(target):
    module = irnb.parse(
        "func @f(%x: i32, %p: ptr byval(8, 128)) -> i32 {\n%a: i32 = ptrtoint %p\n%low = and %a, 127\n"
        "%held: i32 = load %p\n%sum = add %low, %held\nret %sum\n}"
    )
    assert irnb.run(module, "f", 0, (1000).to_bytes(8, "little"), target=target).value == 1000
