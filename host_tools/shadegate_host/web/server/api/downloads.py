"""A file of any length, sent as it is written."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TextIO

from starlette.responses import StreamingResponse

CHUNK_BYTES = 2**16

CSV: dict[int | str, dict[str, Any]] = {
    200: {
        "content": {"text/csv": {"schema": {"type": "string"}}},
        "description": "UTF-8 with a BOM",
    }
}


def attachment(name: str) -> dict[str, str]:
    return {"content-disposition": f'attachment; filename="{name}"'}


def csv_download(name: str, write: Callable[[TextIO], None]) -> StreamingResponse:
    return StreamingResponse(_chunks(write), headers=attachment(name), media_type="text/csv")


def _chunks(write: Callable[[TextIO], None]) -> Iterator[bytes]:
    """One thread writes it all, since an SQLite connection cannot change threads."""
    reading, writing = os.pipe()

    def fill() -> None:
        with open(writing, "w", encoding="utf-8", errors="replace", newline="") as out:  # noqa: PTH123
            write(out)

    writer = ThreadPoolExecutor(1, "download")
    written = writer.submit(fill)
    writer.shutdown(wait=False)
    with open(reading, "rb", buffering=0) as source:  # noqa: PTH123
        while chunk := source.read(CHUNK_BYTES):
            yield chunk
    written.result()  # a failure breaks the download off, so that it cannot pass for whole
