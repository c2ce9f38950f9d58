"""Finds the person whom a request names."""

from typing import Annotated

from fastapi import Path

from shadegate_host.site.lookup import NotFoundError
from shadegate_host.site.person import PersonRecord
from shadegate_host.web.server.guard import Call

PersonKey = Annotated[
    str, Path(description="Their `id`, or their `pseudonym`, which suits any address")
]


def find_person(call: Call, key: str) -> PersonRecord:
    """Never by name: a program's slip must not reach someone else."""
    with call.site.reading() as records:
        person_id, _ = records.names([key]).get(key, (key, ""))
        if not (person := records.get(key) or records.get(person_id)):
            raise NotFoundError(f"nobody has the id {key[:200]!r}; they may have been erased")
    return person
