"""The part of the reader that reads attributes. `vocabulary` lists those that there are."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Final, Literal

from irnb.frontend.llvm.abi import order_arguments
from irnb.frontend.llvm.reader.scanner import END, Scanner
from irnb.frontend.llvm.reader.type_reader import TypeReader, starts_type
from irnb.frontend.llvm.types import Kind, LlvmType
from irnb.frontend.llvm.vocabulary import ACCEPTED, refusal, refusal_of_value
from irnb.ir.abi import abi_named
from irnb.ir.layout import MAX_ALIGN
from irnb.ir.signature import PLAIN, Passing
from irnb.support.diagnostics import did_you_mean

_START_VALUES: Final = frozenset(
    """null true false undef poison zeroinitializer none splat blockaddress dso_local_equivalent no_cfi
    asm inf getelementptr ptrtoint ptrtoaddr inttoptr bitcast addrspacecast trunc zext sext fptrunc fpext
    fptosi fptoui sitofp uitofp add sub mul shl lshr ashr and or xor sdiv udiv srem urem icmp fcmp select
    fneg""".split()
)
_READS_ONLY = re.compile(r"memory\((?:\w+:|none|read\b|,| )*\)")


@dataclass(slots=True)
class Argument:
    """A parameter or an argument, apart from its name or value."""

    type: LlvmType
    passing: Passing


class AttributeReader:
    def __init__(self, text: Scanner, types: TypeReader) -> None:
        self.text, self.types, self.module = text, types, types.module
        self.group_starts: dict[str, int] = {}  # where the text of each starts
        self._groups: dict[str, set[str]] = {}

    def one(self) -> str:
        """One attribute, as `name` or as `name(value)`, however the text attaches the value."""
        text = self.text
        word, start = text.next, text.position
        if word == "addrspace":
            self.types.address_space()
            return word
        if not (word[0].isalpha() or word[0] in '"!') or word == '"':
            raise text.expected("an attribute")
        if word[0] != "!" and (what := refusal(word)):  # metadata may always be dropped
            raise text.unsupported(what, did_you_mean(word, ACCEPTED))
        if word == "inreg" and self.module.abi and not abi_named(self.module.abi).int_registers:
            raise text.unsupported("arguments in registers (regparm)")
        text.position += 1
        if text.next == "(":
            text.skip_group()
            value = " ".join(text.words[start + 2 : text.position - 1])
        elif word == "section":
            value = text.string()
        elif text.accept("=") or word in ("align", "code_model"):
            value = text.take()
        else:
            return word
        if what := refusal_of_value(word, value):
            raise text.unsupported(what, back=text.position - start)
        return f"{word}({value})"

    def one_or_group(self) -> set[str]:
        """One attribute, or those of a group such as #0."""
        return self._group(self.text.take()) if self.text.next[0] == "#" else {self.one()}

    def leading(self) -> set[str]:
        """Linkage, convention and the attributes of a result: all that comes before a type."""
        text = self.text
        found = set()
        while (text.next[0].isalpha() or text.next[0] == '"') and not starts_type(text.next):
            if text.words[text.position + 1][0] == "@":
                break  # a misspelt type
            found.add(self.one())
        return found

    def _group(self, name: str) -> set[str]:
        text = self.text
        if name not in self._groups:
            found: set[str] = set()
            if name in self.group_starts:  # a pasted function often comes without them
                with text.looking_at(self.group_starts[name]):
                    text.expect("{")
                    while not text.accept("}"):
                        if text.next == END:
                            raise text.expected("'}'")
                        found.add(self.one())
            self._groups[name] = found
        return self._groups[name]

    def argument(self, type_: LlvmType) -> Argument:
        """The attributes between the type of a parameter or argument and its name or value."""
        text = self.text
        words = text.words
        extend: Literal["", "signext", "zeroext"] = ""
        copied, align, stack_align, sret = None, 0, 0, False
        while (word := words[text.position])[0].isalpha() or word[0] == '"':
            if word == "noundef":
                text.position += 1
            elif word in _START_VALUES or word.startswith(('c"', "u0x", "s0x", "f0x")):
                break
            elif text.accept("byval"):
                text.expect("(")
                copied = self.types.type()
                text.expect(")")
            elif text.accept("alignstack"):
                text.expect("(")
                stack_align = text.alignment()
                text.expect(")")
            elif text.accept("align"):
                bracketed = text.accept("(")
                align = min(text.alignment(is_hint=True), MAX_ALIGN)
                if bracketed:
                    text.expect(")")
            else:
                self.one()
                sret |= word == "sret"
                extend = extension({word}, type_) or extend
        if copied is not None:
            least = self.module.layout.pointer_size
            return Argument(
                type_, Passing(byval=copied.size, align=max(least, stack_align or align or copied.align))
            )
        if stack_align > 8 and type_.kind is Kind.ARRAY:  # LLVM ignores it on any other type
            return Argument(type_, Passing(stack_align=stack_align))
        return Argument(type_, Passing(extend, sret=sret) if extend or sret else PLAIN)

    def arranged(self, arguments: Sequence[Argument]) -> Sequence[int | None]:
        """The arguments' numbers in the order that we pass them, with None for padding."""
        pairs = [argument.type.kind is Kind.WIDE and argument.type.length == 2 for argument in arguments]
        if not any(pairs) or not self.types.follows_abi:
            return range(len(arguments))
        return order_arguments([(a.type.passed, a.passing) for a in arguments], pairs, self.module)


def extension(attributes: set[str], type_: LlvmType) -> Literal["", "signext", "zeroext"]:
    if not 0 < type_.value.bits < 32:
        return ""
    return "signext" if "signext" in attributes else "zeroext" if "zeroext" in attributes else ""


def function_attributes(found: set[str], is_defined: bool) -> set[str]:
    """Ours, for LLVM's."""
    ours = found & {"noreturn", "returns_twice"}
    if is_defined:
        if "alwaysinline" in found:
            ours.add("inline")
        elif "noinline" in found and "optnone" not in found:  # -O0 puts both on every function
            ours.add("noinline")
        return ours
    ours |= found & {"nobuiltin"}
    if "willreturn" in found:
        if found & {"memory(none)", "readnone"}:
            ours.add("pure")
        elif "readonly" in found or any(_READS_ONLY.fullmatch(word) for word in found):
            ours.add("readonly")
    return ours


def value_of(found: Collection[str], name: str) -> str:
    """The value of one of the attributes that were found, each of which is `name` or `name(value)`."""
    opening = name + "("
    return min([word[len(opening) : -1] for word in found if word.startswith(opening)], default="")
