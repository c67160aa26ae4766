"""One script from the ES modules under static/, since a notebook's output cannot import files.

The modules stay valid as they are. They keep to `import { a, b } from "./name.js";` on one line,
and to `export` before a function, class or const. A component is its file's default export, and
`name.css` goes along with `name.js`.
"""

from __future__ import annotations

import hashlib
import json
import re
from functools import cache
from importlib.resources import files

_STATIC = files("irnb_widgets") / "static"
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./([\w-]+)\.js";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (default )?((?:async )?(?:function|class|const) (\w+))", re.MULTILINE)
_COMMENT = re.compile(r"^\s*//.*\n|^\s*/\*(?s:.*?)\*/", re.MULTILINE)


@cache
def components() -> frozenset[str]:
    """The names that a spec's `type` may have."""
    names = [file.name.removesuffix(".js") for file in _STATIC.iterdir() if file.name.endswith(".js")]
    return frozenset(name for name in names if "export default " in _read(f"{name}.js"))


@cache
def bundle(wanted: frozenset[str]) -> str:
    """Statements that define `host`, and the `kit` of these components that it takes."""
    modules: dict[str, str] = {}
    for name in ("host", *sorted(wanted)):
        _add(name, modules)
    css = "".join(_read(f"{name}.css") for name in modules)
    table = ", ".join(f'"{name}": modules["{name}"].default' for name in sorted(wanted))
    identity = "irnb-" + hashlib.sha256(css.encode()).hexdigest()[:12]
    return "\n".join(
        [
            "const modules = {};",
            *modules.values(),
            "const { host } = modules;",
            f'const kit = {{ id: "{identity}", css: {json.dumps(css)}, components: {{ {table} }} }};',
        ]
    )


def _add(name: str, modules: dict[str, str]) -> None:
    if name in modules:
        return
    text = _read(f"{name}.js")
    for _, needed in _IMPORT.findall(text):
        _add(needed, modules)
    exports = ", ".join(f"default: {each}" if default else each for default, _, each in _EXPORT.findall(text))
    text = _EXPORT.sub(r"\2", _IMPORT.sub(r'const \1 = modules["\2"];', text))
    modules[name] = f'modules["{name}"] = (() => {{\n{text}\nreturn {{ {exports} }};\n}})();'


@cache
def _read(name: str) -> str:
    """A file without its comments and indentation, which every saved output would repeat."""
    file = _STATIC / name
    text = _COMMENT.sub("", file.read_text(encoding="utf-8")) if file.is_file() else ""
    return "\n".join(line.strip() for line in text.split("\n") if line.strip())
