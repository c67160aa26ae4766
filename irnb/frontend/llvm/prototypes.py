"""Attributes of functions and parameters. `attributes` lists those that there are."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, Literal

from irnb.frontend.llvm.abi import arrange
from irnb.frontend.llvm.attributes import known_attributes, refusal, refusal_of_value
from irnb.frontend.llvm.constants import ConstantReader
from irnb.frontend.llvm.scanner import END
from irnb.frontend.llvm.types import Kind, LlvmType, starts_type
from irnb.ir.layout import MAX_ALIGN
from irnb.ir.signature import PLAIN, Passing
from irnb.support.diagnostics import Source, did_you_mean

_START_VALUES: Final = frozenset(
    """null true false undef poison zeroinitializer none splat blockaddress dso_local_equivalent no_cfi
    asm inf getelementptr ptrtoint ptrtoaddr inttoptr bitcast addrspacecast trunc zext sext fptrunc fpext
    fptosi fptoui sitofp uitofp add sub mul shl lshr ashr and or xor sdiv udiv srem urem icmp fcmp select
    fneg""".split()
)
_READS_ONLY = re.compile(r"memory\((?:\w+:|none|read\b|,| )*\)")


@dataclass(frozen=True, slots=True)
class Argument:
    """A parameter or an argument, apart from its name or value."""

    type: LlvmType
    passing: Passing


class PrototypeReader(ConstantReader):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.attribute_groups: dict[str, int] = {}  # where the text of each starts
        self._groups: dict[str, set[str]] = {}

    def attribute(self) -> str:
        """One attribute, as `name` or as `name(value)`, however the text attaches the value."""
        word, start = self.next, self.position
        if word == "addrspace":
            self.address_space()
            return word
        if not (word[0].isalpha() or word[0] in '"!') or word == '"':
            raise self.expected("an attribute")
        if word[0] != "!" and (what := refusal(word)):  # metadata may always be dropped
            raise self.unsupported(what, did_you_mean(word, known_attributes()))
        if word == "inreg" and self.module.abi == "x86":  # the other targets pass in registers anyway
            raise self.unsupported("arguments in registers (regparm)")
        self.position += 1
        if self.next == "(":
            self.skip_group()
            value = " ".join(self.words[start + 2 : self.position - 1])
        elif word == "section":
            value = self.string()
        elif self.accept("=") or word in ("align", "code_model"):
            value = self.take()
        else:
            return word
        if what := refusal_of_value(word, value):
            raise self.unsupported(what, back=self.position - start)
        return f"{word}({value})"

    def attributes(self) -> set[str]:
        """One attribute, or those of a group such as #0."""
        return self.group(self.take()) if self.next[0] == "#" else {self.attribute()}

    def leading_attributes(self) -> set[str]:
        """Linkage, convention and the attributes of a result: all that comes before a type."""
        found = set()
        while (self.next[0].isalpha() or self.next[0] == '"') and not starts_type(self.next):
            if self.words[self.position + 1][0] == "@":
                break  # a misspelt type
            found.add(self.attribute())
        return found

    def group(self, name: str) -> set[str]:
        if name not in self._groups:
            found: set[str] = set()
            if name in self.attribute_groups:  # a pasted function often comes without them
                with self.looking_at(self.attribute_groups[name]):
                    self.expect("{")
                    while not self.accept("}"):
                        if self.next == END:
                            raise self.expected("'}'")
                        found.add(self.attribute())
            self._groups[name] = found
        return self._groups[name]

    def argument(self, type_: LlvmType) -> Argument:
        """The attributes between the type of a parameter or argument and its name or value."""
        words = self.words
        extend: Literal["", "signext", "zeroext"] = ""
        copied, align, stack_align, sret = None, 0, 0, False
        while (word := words[self.position])[0].isalpha() or word[0] == '"':
            if word == "noundef":
                self.position += 1
            elif word in _START_VALUES or word.startswith(('c"', "u0x", "s0x", "f0x")):
                break
            elif self.accept("byval"):
                self.expect("(")
                copied = self.type()
                self.expect(")")
            elif self.accept("alignstack"):
                self.expect("(")
                stack_align = self.alignment()
                self.expect(")")
            elif self.accept("align"):
                bracketed = self.accept("(")
                align = min(self.alignment(is_hint=True), MAX_ALIGN)
                if bracketed:
                    self.expect(")")
            else:
                self.attribute()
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
        if not any(pairs):
            return range(len(arguments))
        return arrange([(a.type.passed, a.passing) for a in arguments], pairs, self.module)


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
