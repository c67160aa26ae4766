"""Random kernels at full count: every pass on the simulator, and samples on the CPUs, wgpu and Chromium.

Run it from the repository's root: python -m benchmarks.kernels [--passes N] [--cpus N]
[--shaders N] [--chromium N]
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Callable

from irnb import Error
from irnb.gpu.device import DEVICE
from tests.gpu.chromium import Chromium
from tests.gpu.generator import check_passes, check_targets


def campaign(title: str, seeds: range, check: Callable[[int], object]) -> int:
    start, failures = time.process_time(), 0
    for seed in seeds:
        try:
            check(seed)
        except (AssertionError, Error) as error:
            failures += 1
            print(f"  seed {seed}: {str(error)[:600]}", flush=True)
    print(
        f"{title}: {failures} of {len(seeds)} failed, in {time.process_time() - start:.0f} s of CPU",
        flush=True,
    )
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("first", 0), ("passes", 1000), ("cpus", 100), ("shaders", 100), ("chromium", 100)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()

    def seeds(count: int) -> range:
        return range(options.first, options.first + count)

    changed: Counter[str] = Counter()
    failures = campaign("every pass", seeds(options.passes), lambda seed: changed.update(check_passes(seed)))
    print("  kernels changed by each:", dict(sorted(changed.items())))
    cpus = ("interp", "x86_64", "aarch64")
    failures += campaign(", ".join(cpus), seeds(options.cpus), lambda seed: check_targets(seed, cpus))
    if options.shaders:
        title = f"WGSL and SPIR-V on {DEVICE.adapter}"
        failures += campaign(
            title, seeds(options.shaders), lambda seed: check_targets(seed, ("wgsl", "spirv"), 1e-4)
        )
    if options.chromium:
        with Chromium() as chromium:
            failures += campaign("WGSL in Chromium", seeds(options.chromium), chromium.check)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
