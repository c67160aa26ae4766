"""Facts about functions and modules, for a pass to read and for a notebook to show.

Most are cached on the function until an edit outdates them. Some names here hide the module that
computes their facts, which is then reached as in `from irnb.analysis.loops import loop_forest`.
"""

from irnb.analysis.queries.block_facts import frequencies, liveness, post_dominators
from irnb.analysis.queries.call_facts import call_graph
from irnb.analysis.queries.loop_facts import inductions, is_invariant, loops, recurrence, trip_count
from irnb.analysis.queries.memory_facts import alias
from irnb.analysis.queries.value_facts import known_bits, ranges

__all__ = [
    "alias",
    "call_graph",
    "frequencies",
    "inductions",
    "is_invariant",
    "known_bits",
    "liveness",
    "loops",
    "post_dominators",
    "ranges",
    "recurrence",
    "trip_count",
]
