"""How a module came from C, so that it can be compiled again for another ABI."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeAlias

from irnb.support.diagnostics import Source

if TYPE_CHECKING:
    from irnb.ir.module import Module

CFile: TypeAlias = tuple[Source, tuple[str, ...]]  # with its flags


@dataclass(frozen=True, eq=False)
class Recipe:
    """`front_end` gives the unoptimized module for a target. Each step edits a copy of that.

    `stamp` tells whether the module is still what these made of it. `made` keeps the results, by target.
    `files` has all that the front end reads, if all of that is C.
    """

    front_end: Callable[[str], Module]
    steps: tuple[Callable[[Module], None], ...] = ()
    stamp: object = None
    made: dict[str, Module] = field(default_factory=dict)
    originals: dict[str, Module] = field(default_factory=dict)
    files: tuple[CFile, ...] = ()

    def read(self, target: str) -> Module:
        """What the front end gives, which nobody may edit."""
        if target not in self.originals:
            self.originals[target] = self.front_end(target)
        return self.originals[target]


def intact_recipe(module: Module) -> Recipe | None:
    """The module's recipe, unless it has been edited in a way that the recipe does not know."""
    recipe = module.recipe
    return recipe if recipe is not None and recipe.stamp == _stamp(module) else None


def certify(module: Module, recipe: Recipe | None, *further: Callable[[Module], None]) -> None:
    """Note that `module` is now what `recipe`, if there is one, and then `further` steps make."""
    if recipe is not None:
        made = {} if further else recipe.made
        module.recipe = replace(recipe, steps=recipe.steps + further, stamp=_stamp(module), made=made)


def _stamp(module: Module) -> object:
    functions = module.functions.values()
    headers = [(f, f.version, f.signature, f.attributes, f.align, f.section) for f in functions]
    others = module.globals.values(), module.aliases.values(), module.constructors, module.destructors
    return headers, [list(each) for each in others]
