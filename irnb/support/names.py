"""How names and strings are spelled in the linear text."""

import re

NamerState = tuple[str, frozenset[str], tuple[tuple[str, int], ...]]

BARE_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.]*"
_BARE = re.compile(BARE_NAME)
_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_MAX_MANGLED = 1000  # the demangler recurses, in native code
_ESCAPES = {10: "\\n", 9: "\\t", 13: "\\r", 34: '\\"', 92: "\\\\"}
_SPELLING = [_ESCAPES.get(b, chr(b) if 32 <= b < 127 else f"\\x{b:02x}") for b in range(256)]


def quote_bytes(data: bytes) -> str:
    return '"' + "".join([_SPELLING[byte] for byte in data]) + '"'


def quote_text(text: str) -> str:
    """A string literal that leaves printable letters of any script as they are."""
    parts = [c if c > "\x7f" and c.isprintable() else quote_bytes(encode(c))[1:-1] for c in text]
    return '"' + "".join(parts) + '"'


def spell(name: str) -> str:
    """A name that follows a sigil, quoted if it has to be."""
    return name if _BARE.fullmatch(name) else quote_text(name)


def demangled(name: str) -> str:
    """What a mangled name of C++ or Rust stands for, or "" if it is not one."""
    if not (
        name.startswith(("_Z", "_R")) and name.isascii() and name.isprintable() and len(name) < _MAX_MANGLED
    ):
        return ""
    from pydemumble import demangle

    return str(demangle(name))


def readable(name: str) -> str:
    """A symbol as it is shown to people."""
    return demangled(name) or "@" + spell(name)


def name_comment(name: str) -> str:
    """What to put at the end of a line that has this name, if it is mangled."""
    return f"  ; {shown}" if (shown := demangled(name)) else ""


def spell_label(name: str) -> str:
    bare = _BARE.fullmatch(name) and (name.isdigit() or not name[0].isdigit())
    return name if bare else quote_text(name)


def spell_field(name: str) -> str:
    """The name of a field or local, in which a bare dot would start the next projection."""
    return name if _WORD.fullmatch(name) or (name.isascii() and name.isdigit()) else quote_text(name)


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


class Namer:
    """Hands out names that are unique within one scope."""

    __slots__ = ("_counters", "_separator", "_taken")

    def __init__(self, separator: str = ".") -> None:
        self._separator = separator
        self._taken: set[str] = set()
        self._counters: dict[str, int] = {}

    def claim(self, hint: str = "") -> str:
        """`hint` if it is free, else `hint.1`, `hint.2` and so on. No hint gives a number."""
        taken = self._taken
        if hint and hint not in taken:
            taken.add(hint)
            return hint
        stem, _, suffix = hint.rpartition(self._separator)
        if not suffix.isdigit():
            stem = hint
        count = self._counters.get(stem, 0)
        while True:
            count += 1
            name = f"{stem}{self._separator}{count}" if stem else str(count)
            if name not in taken:
                self._counters[stem] = count
                taken.add(name)
                return name

    def state(self) -> NamerState:
        return self._separator, frozenset(self._taken), tuple(self._counters.items())

    @staticmethod
    def restored(state: NamerState) -> "Namer":
        namer = Namer(state[0])
        namer._taken, namer._counters = set(state[1]), dict(state[2])
        return namer

    def copy(self) -> "Namer":
        clone = Namer(self._separator)
        clone._taken, clone._counters = set(self._taken), dict(self._counters)
        return clone


def listed(names: object) -> list[str]:
    """The names that an option gives, as "a,b" or as a list."""
    if isinstance(names, str):
        return names.replace(",", " ").split()
    return [str(name) for name in names] if isinstance(names, list | tuple | set) else [str(names)]
