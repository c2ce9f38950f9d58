"""The base of everything that is read from a file or from the network."""

import json
import re
import tomllib
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
)

from shadegate.errors import ShadegateError, describe_invalid

MAX_TOML_BYTES = 2**20
MAX_KEY_PARTS = 16  # tomllib's time and memory grow with the square of this

_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+{_KEY_PART}[ \t]*+){{{MAX_KEY_PARTS}}}")

_Tables = TypeVar("_Tables", bound=BaseModel)


class Strict(BaseModel):
    model_config = ConfigDict(
        strict=True, frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True
    )


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return info.context["folder"] / path if info.context else path


def _refuse_blank(path: object) -> object:
    if isinstance(path, str) and (not path.strip() or "\0" in path):  # "" would mean the folder
        raise ValueError("this is not a path; give one, or remove the key")
    return path


# A relative path starts at the folder of the file that holds it, not at the working directory.
LocalPath = Annotated[
    Path, Field(strict=False), BeforeValidator(_refuse_blank), AfterValidator(_beside_the_file)
]

# A door's name enters MQTT topics and Home Assistant's ids, where /, +, # and $ have meanings.
DOOR_NAME_PATTERN = "^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"


def _check_door_name(name: str) -> str:
    if not re.fullmatch(DOOR_NAME_PATTERN, name):
        raise ValueError("use 1 to 64 letters (A to Z), digits, - and _; start with neither sign")
    return name


DoorName = Annotated[
    str, AfterValidator(_check_door_name), Field(json_schema_extra={"pattern": DOOR_NAME_PATTERN})
]


def read_limited(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise ShadegateError(f"{path} cannot be read ({error.strerror}); check its path") from error
    if len(content) > max_bytes:
        raise ShadegateError(
            f"{path} is over the limit of {max_bytes:,} bytes; is it the right file?"
        )
    return content


def require_private(path: Path) -> None:
    try:
        mode = path.stat().st_mode
    except OSError as error:
        raise ShadegateError(f"{path} cannot be read ({error.strerror}); check its path") from error
    if mode & 0o077:
        raise ShadegateError(f"{path} is open to other users; run: chmod 600 {path}")


def read_text(path: Path, max_bytes: int) -> str:
    try:
        return read_limited(path, max_bytes).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ShadegateError(f"{path} is not UTF-8 text; save it again as UTF-8") from error


def read_toml_text(path: Path) -> str:
    text = read_text(path, MAX_TOML_BYTES)
    if deep := _DEEP_KEY.search(text):
        line = text.count("\n", 0, deep.start()) + 1
        raise ShadegateError(f"{path}: line {line} has over {MAX_KEY_PARTS} dotted parts; mend it")
    return text


def load_toml(path: Path, model: type[_Tables], manual: str) -> _Tables:
    """`manual` is the page that a message about a bad key points to."""
    try:
        tables = tomllib.loads(read_toml_text(path))
        # By way of JSON, in which strict validation takes a list as a tuple and a text as a path.
        text = json.dumps(tables, default=str)
        return model.model_validate_json(text, context={"folder": path.absolute().parent})
    except ValidationError as error:
        problem = describe_invalid(error)
        raise ShadegateError(f"{path}: {problem} (see {manual})") from error
    except (ValueError, RecursionError) as error:
        raise ShadegateError(f"{path} is not valid TOML: {error}") from error
