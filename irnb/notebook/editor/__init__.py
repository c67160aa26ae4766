"""Tab completion and Shift-Tab help inside our cells. The colours are in ../labextension.

Text that is being typed does not parse, so all of this goes by patterns and never by a reader.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

import IPython

from irnb.notebook.editor.header import header_words
from irnb.notebook.editor.languages import LANGUAGES
from irnb.notebook.editor.words import Spot, Word
from irnb.notebook.magics.table import MAGICS

if TYPE_CHECKING:
    from IPython.core.completer import CompletionContext, SimpleMatcherResult
    from IPython.core.interactiveshell import InteractiveShell

_MAGIC = re.compile(r"(?:\s*+#.*+)*+\s*+%%(\w+)(?=\s).*")  # blank lines and comments may come first
_NEAR = 200  # letters on either side of the cursor, in which to look for the ends of its word


def complete(code: str, cursor_pos: int, namespace: Mapping[str, object]) -> dict[str, object] | None:
    """The reply to a kernel's `complete_request`, or None if the cell is not one of ours."""
    found = _completions(code, cursor_pos, namespace)
    if found is None:
        return None
    start, words = found
    labels = [
        {"start": start, "end": cursor_pos, "text": word.text, "type": word.kind, "signature": word.signature}
        for word in words
    ]
    return {
        "status": "ok",
        "matches": [word.text for word in words],
        "cursor_start": start,
        "cursor_end": cursor_pos,
        "metadata": {"_jupyter_types_experimental": labels},
    }


def inspect(code: str, cursor_pos: int, namespace: Mapping[str, object]) -> dict[str, object] | None:
    """The reply to an `inspect_request`: on the word at the cursor, or else on its line's opcode."""
    if _look(code, cursor_pos, namespace) is None:
        return None
    line = code.rfind("\n", 0, cursor_pos) + 1
    ends = [m.end() for m in re.compile(r"\w+").finditer(code, max(line, cursor_pos - _NEAR), cursor_pos)]
    for place in [cursor_pos, *reversed(ends)]:
        spot, words = _look(code, place, namespace) or (None, [])
        if spot is None:
            break
        for word in words:
            is_named = word.text == spot.word or (
                word.kind == "opcode" and word.text == spot.word.split(".")[0]
            )
            if is_named and word.help and (place == cursor_pos or word.kind in ("opcode", "function")):
                return {"status": "ok", "found": True, "data": {"text/plain": str(word)}, "metadata": {}}
    return {"status": "ok", "found": False, "data": {}, "metadata": {}}


def install(shell: InteractiveShell) -> None:
    """Add the completion to any IPython. Help takes a kernel of our own."""
    if IPython.version_info < (8, 6):  # as on Colab: its matchers are not shown the whole cell
        return
    from IPython.core.completer import SimpleCompletion, context_matcher

    def matcher(context: CompletionContext) -> SimpleMatcherResult:
        lines = context.full_text.split("\n")
        cursor = sum(len(line) + 1 for line in lines[: context.cursor_line]) + context.cursor_position
        start, words = _completions(context.full_text, cursor, shell.user_ns) or (cursor, [])
        completions = [SimpleCompletion(word.text, type=word.kind) for word in words]
        return {
            "completions": completions,
            "matched_fragment": context.full_text[start:cursor],
            "suppress": bool(words),
        }

    name = "irnb.cells"
    others = [
        each for each in shell.Completer.custom_matchers if getattr(each, "matcher_identifier", "") != name
    ]
    shell.Completer.custom_matchers[:] = [*others, context_matcher(identifier=name, priority=100)(matcher)]


def _completions(code: str, cursor: int, namespace: Mapping[str, object]) -> tuple[int, list[Word]] | None:
    found = _look(code, cursor, namespace)
    if found is None:
        return None
    spot, words = found
    typed = code[spot.start : cursor]
    first: dict[str, Word] = {}
    for word in words:
        if word.text.startswith(typed) and ("." in typed or word.kind != "flag"):
            first.setdefault(word.text, word)
    return spot.start, list(first.values())


def _look(code: str, cursor: int, namespace: Mapping[str, object]) -> tuple[Spot, list[Word]] | None:
    """The word at the cursor, and all that could stand there."""
    magic = _MAGIC.match(code)
    if magic is None or magic[1] not in MAGICS or cursor <= magic.end(1):
        return None
    if cursor <= magic.end():
        spot = Spot.at(code, cursor, r"[\w-]*")
        return spot, list(header_words(magic[1], spot, namespace))
    language = LANGUAGES[magic[1]](code[magic.end() :])
    spot = Spot.at(" " * magic.end() + code[magic.end() :], cursor, language.word)
    return spot, list(language.words(spot))
