"""The first pass over LLVM text. It finds the items and notes their names, since uses may come first."""

from __future__ import annotations

from collections.abc import Iterator

from irnb.frontend.llvm.reader.pasted import is_repeated
from irnb.frontend.llvm.reader.scanner import Scanner, name_of
from irnb.frontend.llvm.reader.state import Reader
from irnb.frontend.llvm.reader.symbols import KEYWORDS


def item_starts(text: Scanner) -> Iterator[int]:
    words, before = text.words, -1
    for start in text.line_starts:
        is_new, before, word = before < start < text.end, start, words[start]
        if is_new and (
            not start
            or word in KEYWORDS
            or (words[start + 1] == "=" and (word[0] in "@$" or words[start + 2] == "type"))
            or (word == "uselistorder" and words[start - 1] == "}" and words[start + 2][0] == "@")
        ):
            yield start


def note_item(reader: Reader) -> None:
    text, constants, start, end = reader.text, reader.constants, reader.text.position, reader.item_end
    word = text.take()
    if word == "target":
        what = text.take()
        text.expect("=")
        if what == "triple":
            reader.triple = text.string()
        elif text.next.startswith('"E'):
            raise text.unsupported("big-endian targets")
        else:
            reader.data_layout = text.string()
    elif word == "attributes":
        reader.attributes.group_starts[text.next] = text.position + 2
    elif word[0] == "%" and text.words[text.position + 1] == "type":
        reader.types.definitions[name_of(word)] = text.position + 2
    elif word[0] == "@" and not is_repeated(reader, name_of(word), start):
        constants.symbols[name_of(word)] = start
        if "alias" in text.words[start:end]:
            text.position = text.words.index("alias", start) + 1
            while text.position < end and not text.accept(","):
                text.skip_group()
            constants.aliases[name_of(word)] = text.position
    elif word[0] == "$" and text.accept("=") and text.accept("comdat"):
        if text.next not in ("any", "exactmatch", "samesize", "nodeduplicate"):
            raise text.unsupported(f"the comdat kind {text.next}")
        if text.next != "nodeduplicate":
            reader.comdats.add(name_of(word))
    elif word in ("define", "declare"):
        name = name_of(text.first_symbol(start, end))
        if is_repeated(reader, name, start):
            return
        constants.symbols[name] = start
        if word == "define":
            reader.defined.add(name)
