import gc
import weakref

from irnb.support import collector
from irnb.support.collector import collector_paused


class Ring:
    __slots__ = ("__weakref__", "next")

    def __init__(self):
        self.next = self


def test_garbage_that_skipped_the_young_generations_is_still_collected(monkeypatch):
    monkeypatch.setattr(collector, "_MAX_TENURED", 50_000)
    monkeypatch.setattr(collector, "_tenured", 0)
    gc.collect()
    made = []
    for _ in range(5):
        with collector_paused():
            rings = [Ring() for _ in range(20_000)]
        made.append(weakref.ref(rings[0]))
        del rings
        assert gc.isenabled()
    assert [ring() is None for ring in made[:3]] == [True] * 3
