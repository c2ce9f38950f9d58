"""Prints docs/configuration.md, from the door's settings and the docstring under each key."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from shadegate.config import Config

INTRODUCTION = """\
<!-- `make docs` writes this page from the docstrings of the door's settings. -->
# Configuration

A door reads one TOML file of at most 1 MiB: `shadegate run --config door.toml`. Only `door.name` is
required, and [examples/door.toml](../examples/door.toml) has every part fitted. At a site, the same
tables go in [`doors.toml`](deploy.md#the-first-door).

An unknown key, a wrong value or a pin that is used twice stops the start, with exit status 2 and a
message that names the key. A change takes a restart. Relative paths start at the file's folder.
Pins are BCM numbers. A file that holds a key or a password must have mode 600. The optional
top-level `format` is 1."""


def reference() -> str:
    # Tables that take the same keys, such as the four switches, share one section.
    names: dict[type[BaseModel], list[str]] = {}
    purposes: dict[type[BaseModel], str] = {}
    for name, purpose, table in _tables(Config):
        names.setdefault(table, []).append(f"`[{name}]`")
        purposes.setdefault(table, purpose)
    parts = [INTRODUCTION]
    for table in sorted(names, key=lambda table: names[table] != ["`[door]`"]):
        parts += [f"## {', '.join(names[table])}", purposes[table], _key_table(table)]
    return "\n\n".join(filter(None, parts))


def _tables(
    parent: type[BaseModel], prefix: str = ""
) -> Iterator[tuple[str, str, type[BaseModel]]]:
    for key, field in parent.model_fields.items():
        if table := _table_in(field):
            yield prefix + key, _docstrings(parent).get(key, ""), table
            yield from _tables(table, f"{prefix}{key}.")


def _table_in(field: FieldInfo) -> type[BaseModel] | None:
    for kind in (field.annotation, *get_args(field.annotation)):
        if inspect.isclass(kind) and issubclass(kind, BaseModel):
            return kind
    return None


def _key_table(table: type[BaseModel]) -> str:
    meanings = _docstrings(table)
    rows = [
        f"| `{key}` | {_default(field)} | {_allowed(field)} | {meanings.get(key, '')} |"
        for key, field in table.model_fields.items()
        if not _table_in(field)
    ]
    header = ["| Key | Default | Allowed | Meaning |", "|---|---|---|---|"]
    return "\n".join(header + rows) if rows else ""


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "Required"
    return "" if field.default is None else _as_toml(field.default)


def _allowed(field: FieldInfo) -> str:
    for kind in (field.annotation, *get_args(field.annotation)):
        if get_origin(kind) is Literal:
            return ", ".join(map(_as_toml, get_args(kind)))
    bounds = [
        getattr(rule, end) for rule in field.metadata for end in ("ge", "le") if hasattr(rule, end)
    ]
    return " to ".join(f"{bound:,}".removesuffix(".0") for bound in bounds)


def _as_toml(value: object) -> str:
    return f"`{json.dumps(value, default=str).removesuffix('.0')}`"


def _docstrings(table: type[BaseModel]) -> dict[str, str]:
    """pydantic can collect these too, but a door would then parse its own source at each start."""
    found = {}
    for ancestor in table.__mro__[: table.__mro__.index(BaseModel)]:
        (definition,) = ast.parse(inspect.getsource(ancestor)).body
        for statements in pairwise(ast.iter_child_nodes(definition)):
            match statements:
                case ast.AnnAssign(target=ast.Name(key)), ast.Expr(ast.Constant(str(text))):
                    found[key] = " ".join(text.split())
    return found


if __name__ == "__main__":
    print(reference())
