"""What `str` gives for an instruction, a function or a module.

The printer needs those classes, so they cannot import it. It enters its functions here instead.
"""

from functools import singledispatch


@singledispatch
def text_of(subject: object) -> str:
    raise TypeError(f"the printer does not know {type(subject).__name__}")
