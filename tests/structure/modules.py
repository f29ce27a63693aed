"""The modules of a Rust crate, and the names that each defines and imports. Test code is left out.

It reads the source as text, so it needs no build. It relies on rustfmt's layout, and does not expand macros.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

RustPath = tuple[str, ...]

NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|\br(#*)".*?"\1|"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'', re.DOTALL)
TEST_ITEM = re.compile(
    r"^( *)#\[cfg\((?:all\()?test\b.*\n(?:\1#.*\n)*\1(?:.*[;}]\n|(?:.*\n)+?\1\};?\n)", re.M
)
USE = re.compile(r"\buse ([\w:{}*,\s]+);")
INLINE_PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")


@dataclass
class Module:
    file: Path
    types: list[str]
    #: Every path that it names, as written.
    mentions: list[RustPath]
    #: From each name that `use` brings in to its path, as written.
    imports: dict[str, RustPath] = field(default_factory=dict)


def expand(tree: str) -> Iterator[tuple[str, RustPath]]:
    """Gives each name of a `use` tree, with its path."""
    prefixes: list[RustPath] = [()]
    for text, mark in re.findall(r"([^{},]*)([{},]|$)", tree):
        written, _, alias = text.strip().partition(" as ")
        path = prefixes[-1] + tuple(step for step in written.split("::") if step)
        if mark == "{":
            prefixes.append(path)
        elif written:
            path = path[:-1] if path[-1] == "self" else path
            yield alias or path[-1], path
        if mark == "}":
            prefixes.pop()


def read_crate(root: Path) -> dict[RustPath, Module]:
    """Reads `root`, which is a `lib.rs` or a `main.rs`, and the modules below it."""
    modules = {}
    waiting: list[tuple[RustPath, Path]] = [((), root)]
    while waiting:
        name, file = waiting.pop()
        code = TEST_ITEM.sub("", NOT_CODE.sub("", file.read_text()))
        used = [one for tree in USE.findall(code) for one in expand(tree)]
        inline = [tuple(path.split("::")) for path in INLINE_PATH.findall(USE.sub("", code))]
        types = re.findall(r"^(?:(?: {4})?pub(?:\(.*?\))? )?(?:struct|enum|trait|type) (\w+)", code, re.M)
        modules[name] = Module(file, types, [path for _, path in used] + inline, dict(used))
        folder = root.parent.joinpath(*name)
        for child in re.findall(r"^(?:pub(?:\(.*?\))? )?mod (\w+);", code, re.M):
            places = [folder / f"{child}.rs", folder / child / "mod.rs"]
            waiting.extend(((*name, child), place) for place in places if place.exists())
    return modules


def definer(modules: dict[RustPath, Module], start: RustPath, path: RustPath) -> RustPath | None:
    """The module that defines what `start` calls `path`, through any re-exports. None for another crate's."""
    here = start
    for index, step in enumerate(path):
        if step == "super" and not here:
            return ()  # It was written in an inline module.
        if step in ("crate", "self", "super"):
            here = {"crate": (), "self": here, "super": here[:-1]}[step]
        elif (*here, step) in modules:
            here = (*here, step)
        elif (imported := modules[here].imports.get(step)) and step not in (imported[0], "*"):
            return definer(modules, here, imported + path[index + 1 :])
        else:
            return here if index > 0 else None
    return here
