"""Turn a bundle's spans into its pieces. Between spans it is in a stack slot, or is rematerialized."""

from __future__ import annotations

from irnb.codegen.mir.instructions import MFunction, Slot, Where
from irnb.codegen.regalloc.intervals import Bundle, Interval, Span


def make_pieces(func: MFunction, bundle: Bundle) -> None:
    spans, bundle.spans = bundle.spans, []
    if _is_whole(bundle, spans):
        bundle.pieces = [Interval(bundle.starts, bundle.ends, spans[0].register)]
        bundle.firsts = bundle.starts[:1]
        return
    spans = sorted([span for span in spans if span.start < span.end], key=lambda span: -span.start)
    for start, end in zip(bundle.starts, bundle.ends, strict=True):
        while start < end:
            if spans and spans[-1].start == start:
                span = spans.pop()
                stop = _append(bundle, start, span.end, span.register)
            else:
                stop = min(spans[-1].start, end) if spans else end
                _append(bundle, start, stop, bundle.constant or _slot_of(func, bundle))
            start = stop


def _is_whole(bundle: Bundle, spans: list[Span]) -> bool:
    """Whether it has one register all its life, as most do."""
    if len(spans) != len(bundle.starts):
        return False
    register = spans[0].register
    for n, span in enumerate(spans):
        if span.start != bundle.starts[n] or span.end != bundle.ends[n] or span.register != register:
            return False
    return True


def _append(bundle: Bundle, start: int, end: int, where: Where) -> int:
    last = bundle.pieces[-1] if bundle.pieces else None
    if last is None or last.where != where:
        bundle.pieces.append(Interval([start], [end], where))
        bundle.firsts.append(start)
    elif last.ends[-1] == start:
        last.ends[-1] = end
    else:
        last.starts.append(start)
        last.ends.append(end)
    return end


def _slot_of(func: MFunction, bundle: Bundle) -> Slot:
    if bundle.slot is None:
        first = bundle.members[0]
        size, home = func.size_of(first), next(filter(None, map(func.homes.get, bundle.members)), None)
        bundle.slot = home or func.new_slot(size, size, "%" + func.names.get(first, "temporary"))
    return bundle.slot
