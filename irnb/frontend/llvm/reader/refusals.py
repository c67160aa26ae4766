"""What irnb cannot compile stops only the function or global that holds it. `irnb.ir.unsupported` says how.

A function keeps its name, and traps. A global or a declaration is left out, and whatever names it is
refused in turn.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from irnb.frontend.llvm.reader.constants import USED_LISTS
from irnb.frontend.llvm.reader.linkage import read_linkage
from irnb.frontend.llvm.reader.scanner import END, Unsupported, name_of
from irnb.frontend.llvm.reader.state import Reader
from irnb.frontend.llvm.reader.type_reader import starts_type
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Function
from irnb.ir.signature import Param, Signature
from irnb.support.diagnostics import Error, Location


def refuse_function(reader: Reader, func: Function, why: Unsupported, origin: Location | None) -> None:
    """Put a function that only traps in the place of one that may be half read."""
    mistake, names = why.diagnostics[0], [reg.name for reg in func.params]
    stub = Function(reader.module, func.name, func.signature, names, func.attributes, func.location)
    location = (origin or func.location) if reader.is_c else mistake.location
    Cursor(stub.new_block("entry", location), location).trap(mistake.message)
    reader.module.functions[func.name] = stub


def refuse_item(reader: Reader, start: int, why: Unsupported) -> None:
    text, module, word = reader.text, reader.module, reader.text.words[start]
    words, origin = text.words[start : reader.item_end], reader.origin_of(start)
    if word[0] == "%":  # a type, which is refused again wherever it is used
        return
    name = "asm" if word == "module" else name_of(text.first_symbol(start, reader.item_end))
    if word == "declare" and name.startswith("llvm."):  # each call is judged by itself
        return
    if name.startswith("llvm.") or (word == "module" and "_array" in text.line(start)):
        raise Error(why.diagnostics)  # the loader would run it, whichever function is called
    linkage = read_linkage(words[:4])
    if word == "define":
        func = module.functions.get(name) or module.add_function(
            name, _bare_signature(reader, start), (), linkage, origin
        )
        refuse_function(reader, func, why, origin)
        return
    if word != "module":
        reader.constants.refused[name] = why
        module.globals.pop(name, None)
        module.functions.pop(name, None)
    if word != "declare" and "internal" not in linkage and not {"external", "extern_weak"} & set(words[:4]):
        # Other modules may need it, so something must stay that stops an object file from being written.
        marker = module.unused_name(name + ".unsupported")
        func = module.add_function(marker, Signature(), (), ["internal", "keep"], origin)
        refuse_function(reader, func, why, origin)


def _bare_signature(reader: Reader, start: int) -> Signature:
    """The types of a header without its attributes, so that a call gets as far as the trap."""
    text, types, signature = reader.text, reader.types, Signature()
    with text.looking_at(start), suppress(Error):
        while not starts_type(text.next):
            text.skip_group()
        result, params, is_variadic = types.type(), [], False
        text.take()
        text.expect("(")
        for _ in text.listed(")"):
            if not (is_variadic := text.accept("...")):
                params.append(Param(types.value_type().passed))
            while text.next not in (",", ")", END):
                text.skip_group()
        signature = Signature(tuple(params), result.passed, is_variadic)
    return signature


def refuse_dependents(reader: Reader, items: Sequence[tuple[int, int]]) -> None:
    """A global may have been read before something that its initializer names was refused."""
    words, refused = reader.text.words, reader.constants.refused
    users: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for start, end in items if refused else ():
        for word in words[start + 1 : end] if words[start][0] == "@" else ():
            if word[0] == "@":
                users[name_of(word)].append((start, end))
    pending = list(refused)
    while pending:
        cause = pending.pop()
        for start, reader.item_end in users[cause]:
            if (name := name_of(words[start])) not in refused and name not in USED_LISTS:
                reader.module.aliases.pop(name, None)
                reader.attempt(start, refuse_item, start, refused[cause])
                pending += [name] if name in refused else []
