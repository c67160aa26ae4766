"""A cell for every view. To look at them: python -m tests.notebook.gallery FOLDER [NAME ...]

That writes a picture of each, at a window width of 900 pixels, with the light theme beside the dark.
"""

import io
import sys
import tempfile
from pathlib import Path

from PIL import Image

from tests.notebook.harness import ROOT, Lab, program
from tests.notebook.programs import FOLDS, chain_of_loops, many_values

WINDOW = {"width": 900, "height": 2400}
GCD = program("gcd.ir")
SIEVE = """\
#include <stdio.h>
static char composite[200];
static void strike(int prime, int limit) {
    for (int multiple = prime * prime; multiple < limit; multiple += prime) composite[multiple] = 1;
}
int count_primes(int limit) {
    int count = 0;
    for (int candidate = 2; candidate < limit; candidate++)
        if (!composite[candidate]) { count++; strike(candidate, limit); }
    printf("%d primes below %d\\n", count, limit);
    return count;
}
// run: count_primes(100) == 25
"""
SENSORS = """\
struct Status { calibrated: u8 : 1, error_code: u8 : 3, battery: u16 : 9 }
struct Sensor { identifier: u8, temperature: f32, is_active: bool, history: [i16; 3], timestamp: i64 }
fn record(inout sensors: [Sensor; 4], borrow other: Sensor, i: i32, j: i32) {
    sensors[i].history[j] = other.history[0];
    sensors[j].temperature += sensors[i].temperature;
    sensors[0].timestamp = 7;
}
fn check() -> u8 {
    let mut status: Status;
    status.error_code = 5;
    status.error_code
}
// run: check() == 5
"""
SUM3 = "fn sum3(arr: [i32; 3]) -> i32 { arr[0] + arr[1] + arr[2] }\n// run: sum3([1, 2, 3]) == 6\n"
TRANSPOSE = (ROOT / "tests" / "gpu" / "kernels" / "transpose_tiled.kernel").read_text()
SAXPY = (ROOT / "tests" / "gpu" / "kernels" / "saxpy.kernel").read_text()
SET_UP = f"""\
import concurrent.futures, irnb, irnb_widgets, ipywidgets, networkx
gcd, folds = irnb.parse({GCD!r}), irnb.parse({FOLDS!r})
half = irnb.parse("func @half(%x: i32) -> i32 {{\\nentry:\\n  %y = sdiv %x, 2\\n  ret %y\\n}}")
halve = irnb.rule("halve: sdiv(x, 2) => ashr(x, 1)").forced()
tile = list(range(1024))
here = dict(executor=concurrent.futures.ThreadPoolExecutor(1), progress=False)

@irnb.function_pass
def forgets_to_add(func):
    for instr in func.instructions():
        if instr.opcode == "add":
            instr.replace_with(instr.args[0])

def at(view, **state):
    view.state = view.state | state
    return view
"""
CELLS = {
    "first sight": "%%ir\n" + GCD,
    "c": "%%c\n" + SIEVE,
    "profile": "%%c --view source,ir,cfg,asm,profile\n" + SIEVE,
    "graphs": "%%c -O1 --view cfg,dom,sea,calls\n" + SIEVE,
    "diff": "at(irnb.show(irnb.trace(folds, 'fold,dce'), view='ir,cfg,changes'), step=1)",
    "columns": "at(irnb.show(irnb.optimize(gcd), view='ir'), live=True, ranges=True, profile=True)",
    "passes": "%%ir --view passes\n" + GCD,
    "machine code": "at(irnb.show(irnb.trace(gcd), view='asm'), bytes=True, capstone=True, rules=True)",
    "three targets": "%%ir --target x86_64,aarch64,x86 --view asm\n" + GCD,
    "registers": "%%ir -O0 --registers 5 --view registers\n" + many_values(7),
    "debugger": "%%ir -O0 --view debugger\n" + program("squares.ir"),
    "machine debugger": "at(irnb.show(irnb.trace(gcd), view='debugger'), **{'debug on': 'aarch64'})",
    "two pipelines": "at(irnb.show(irnb.trace(gcd, 'O1'), irnb.trace(gcd)), panes=['ir', 'cfg', 'asm'])",
    "large": f"irnb.show(irnb.parse({chain_of_loops(80, 3)!r}))",
    "layout": f"at(irnb.show(irnb.parse({SENSORS!r}, 'place'), view='layout,alias'), function='record')",
    "bitfields": "%%place -O0 --view layout,bits\n" + SENSORS,
    "lowerings": "%%place --compare\n" + SUM3,
    "bits": "%%ir --view bits\n" + program("bits.ir"),
    "kernel": "%%kernel\n" + TRANSPOSE + "// run: transpose_tiled(32, tile, tile)\n",
    "kernel diff": f"at(irnb.show(irnb.gpu.trace(irnb.gpu.parse({TRANSPOSE!r}))), step=1)",
    "emitters": "%%kernel --view source,wgsl,spirv,ptx,ir,asm\n" + SAXPY,
    "race": "%%kernel\nkernel count(total: u32[1]) {\n  total[0] += 1\n}\n// run: count([0])\n",
    "rules": "%%rule\nhalve: sdiv(x, 2) => ashr(x, 1)\nshift: mul(x, C) => shl(x, log2(C)) if is_pow2(C)",
    "verdicts": "irnb.equivalent(irnb.trace(half, ['dce', halve, 'fold']))",
    "counterexample": (
        "%%c\nint src(int *p, int x) { p[1] = x; return (unsigned)*p + x; }\n"
        "int tgt(int *p, int x) { p[1] = x; return *p + x; }"
    ),
    "dataflow": "irnb.dataflow(gcd['gcd'], lambda i, live: live - {i.result} | {*i.uses()}, backward=True)",
    "blame": "irnb.blame(half, 'half', -3, passes=[halve, 'O1'])",
    "fuzzing": "irnb.fuzz([forgets_to_add], 3, size=10, **here)",
    "comparison": "irnb.compare({'gcd': gcd, 'folds': folds}, ['O0', 'O1', 'O2'], **here)",
    "search": "irnb.search([gcd], budget=3, **here)",
    "toolkit": (
        "w = irnb_widgets\n"
        "ipywidgets.VBox([\n"
        "    ipywidgets.HBox([w.Table(['n', 'square'], [[n, n * n] for n in range(4)]),\n"
        "                     w.Graph(networkx.star_graph(2)), w.HeatMap([[1, 2], [3, 4]])]),\n"
        "    w.Timeline([('draft', 'one\\ntwo'), ('final', 'one\\nthree')]), w.Diff('a\\nb', 'a\\nc')])"
    ),
}


def show(notebook, name):
    """The cell's output, once every pane in it is drawn."""
    notebook.page.set_viewport_size(WINDOW)
    index = notebook.add(CELLS[name])
    notebook.view(CELLS[name], index)
    notebook.page.wait_for_function("!document.querySelector('.irnb [aria-busy]')")
    return notebook.cell(index).locator(".jp-OutputArea").first


def main(folder, *names):
    Path(folder).mkdir(parents=True, exist_ok=True)
    pictures = {name: [] for name in names or CELLS}
    with tempfile.TemporaryDirectory() as files, Lab(Path(files)) as lab:
        lab.notebook.run(SET_UP)
        for theme in ("Light", "Dark"):
            lab.notebook.theme(theme)
            for name, taken in pictures.items():
                lab.notebook.reset()
                taken.append(Image.open(io.BytesIO(show(lab.notebook, name).screenshot())))
    for name, (light, dark) in pictures.items():
        both = Image.new("RGB", (light.width + dark.width, max(light.height, dark.height)))
        both.paste(light, (0, 0))
        both.paste(dark, (light.width, 0))
        both.save(Path(folder, f"{name}.png"))


if __name__ == "__main__":
    main(*sys.argv[1:])
