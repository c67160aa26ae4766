"""A policy: a user's function that makes a pass's decisions, such as which calls to inline.

The pass asks only where its edit is legal, so no answer can make the program wrong.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from irnb.ir.function import Function
from irnb.support.diagnostics import Error
from irnb.support.names import spell
from irnb.support.users_code import name_of, start_of, users_code


@dataclass(frozen=True, slots=True)
class Policy:
    function: Callable[[Any], object]
    owner: str  # the name of the pass

    def __str__(self) -> str:
        return name_of(self.function)

    def __call__(self, question: object) -> object:
        return self.function(question)

    def ask(self, question: object, *about: Function) -> object:
        """The answer. `about` are the functions that the question shows, which must stay as they are."""
        versions = [func.version for func in about]
        what = f"the policy {self} of {self.owner}, on @{spell(about[0].name)}"
        with users_code(self.function, what):
            answer = self.function(question)
        if versions != [func.version for func in about]:
            raise Error(f"{what}, edited the program", start_of(self.function), "a policy may only read it")
        return answer

    def refuse(self, answer: object, hint: str) -> NoReturn:
        raise Error(f"the policy {self} of {self.owner} gave {answer!r}", start_of(self.function), hint)
