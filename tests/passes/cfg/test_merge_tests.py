from pathlib import Path

import irnb
from tests.support import opcodes


def test_each_range_that_holds_something_takes_one_branch():
    module = irnb.load(Path(__file__).parents[2] / "programs" / "ranges.ir")
    merged = irnb.optimize(module, "merge-tests")
    assert opcodes(merged["ranges"]).count("br") == opcodes(module["ranges"]).count("br") - 2
    for c in range(256):
        assert irnb.run(merged, "ranges", c).value == irnb.run(module, "ranges", c).value
