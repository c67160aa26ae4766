"""C that was read for one ABI and is wanted for another.

Much of an ABI is decided before irnb sees the program: the sign of `char`, the size of `long`, how
a struct is passed, and which side of an `#ifdef` counts. So clang reads the source again. If that
gives the same program, the module serves as it is. If not, its passes are run on the new one.
"""

from __future__ import annotations

import re
from dataclasses import replace

from irnb.ir.module import Module
from irnb.ir.origin.recipe import Recipe, certify, intact_recipe
from irnb.ir.text.printer import format_function, format_global
from irnb.support.diagnostics import Error
from irnb.support.names import spell

# Only x86 extends narrow arguments, which our own functions never rely on.
_HARMLESS = re.compile(r" (?:sign|zero)ext\b")
# x86_64 alone aligns large arrays to 16. Its module is therefore good for AArch64, but not the reverse.
_EXTRA_ALIGNMENT = re.compile(r" align 16\b")


def for_target(module: Module, target: str) -> Module:
    """`module` itself if it suits `target` or has no C source. Otherwise one that nobody may edit."""
    if module.recipe is None or module.abi == target or target == "interp":
        return module
    recipe = intact_recipe(module)
    if recipe is None:
        return _adopted(module, module.recipe, target)
    if target not in recipe.made:
        is_alike = recipe.steps and _difference(module, recipe, target) is None
        recipe.made[target] = _adopted(module, recipe, target) if is_alike else _replayed(recipe, target)
    return recipe.made[target]


def before_passes(module: Module, target: str) -> Module:
    """The module of which passes make what `for_target` would give, had they been run first."""
    recipe = module.recipe
    if recipe is not None and module.abi != target and _difference(module, recipe, target) is None:
        return _adopted(module, recipe, target)
    return for_target(module, target)


def _replayed(recipe: Recipe, target: str) -> Module:
    module = recipe.read(target).copy()
    for step in recipe.steps:
        step(module)
    certify(module, replace(recipe, made={}))
    return module


def _adopted(module: Module, recipe: Recipe, target: str) -> Module:
    """The same code under another ABI, whose source types it takes."""
    if (difference := _difference(module, recipe, target)) is not None:
        raise Error(
            f"this module was made for {module.abi} and then edited, and {difference} on {target}",
            hint=f"read its C with target={target!r}, and edit that",
        )
    clone, theirs = module.copy(), recipe.read(target)
    clone.abi, clone.prototypes, clone.global_types = target, theirs.prototypes, theirs.global_types
    return clone


def _difference(module: Module, recipe: Recipe, target: str) -> str | None:
    """What clang makes differently of the source for `target`."""
    assert module.abi is not None
    ours, theirs = recipe.read(module.abi), recipe.read(target)
    if ours.layout != theirs.layout:
        return "pointers have another size"
    first, second = _definitions(ours), _definitions(theirs)
    for name in first | second:
        old, new = first.get(name, ""), second.get(name, "")
        if old != new and _EXTRA_ALIGNMENT.sub("", old) != new:
            return f"@{spell(name)} is different"
    return None if _declarations(ours) == _declarations(theirs) else "its declarations are different"


def _declarations(module: Module) -> object:
    """They are compared without their locations, which each reading makes anew."""
    aliases = [(each.name, each.target, each.attributes) for each in module.aliases.values()]
    lists = (module.constructors, module.destructors)
    return module.structs, aliases, [[(each.function, each.priority) for each in one] for one in lists]


def _definitions(module: Module) -> dict[str, str]:
    texts = {name: format_global(variable) for name, variable in module.globals.items()}
    for name, func in module.functions.items():
        text = format_function(func)
        texts[name] = text if func.is_external else _HARMLESS.sub("", text)
    return texts
