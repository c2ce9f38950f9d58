"""Importing a spreadsheet: first what it would change, and then the change."""

import asyncio
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from fastapi import Request
from pydantic import BaseModel, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException

from shadegate.errors import ShadegateError, describe_invalid
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.card_fit import card_misfits
from shadegate_host.site.days import DateOrder
from shadegate_host.site.enrolment.imports import (
    ImportReport,
    apply_import,
    conventions_of,
    prepare_import,
)
from shadegate_host.site.enrolment.request import EnrolmentRequest, Outcome
from shadegate_host.site.tables.rows import Table, parse_table
from shadegate_host.site.tables.sheets import MAX_TABLE_BYTES
from shadegate_host.web.server.api.bodies import Body, Changed, Label
from shadegate_host.web.server.guard import Call, Caller, guarded_routes, needs
from shadegate_host.web.server.services import Upload
from shadegate_host.web.server.uploaded_photos import UploadedPhotos
from shadegate_host.web.server.wording import sentence

routes = guarded_routes("Imports")

MAX_UPLOAD_BYTES, MAX_FILES = 2**30, 1000


class Options(Body):
    whole_staff: bool = Field(default=False, description="Revoke the staff whom the table lacks")
    most_leavers: int | None = Field(default=None, ge=0, description="If many may be missing")
    dates: DateOrder | None = Field(default=None, description="How to read 01/02/2027")
    sheet: Label | None = Field(default=None, description="Of a workbook that has several")
    encoding: Label | None = Field(default=None, description="Of a CSV file that is not Unicode")


class RowNote(BaseModel):
    rows: list[int] = Field(description="As the spreadsheet numbers them")
    id: str
    outcome: Outcome
    reason: str | None = Field(description="Why it is refused, as a word")
    text: str


class Import(BaseModel):
    id: str
    stage: Literal["preview", "applied"]
    counts: dict[Outcome, int]
    changes: list[Changed] = Field(description="Those that give access come first")
    rows: list[RowNote] = Field(description="Those that are refused, or have a warning")
    notes: list[str]


def _form() -> dict[str, Any]:
    file = {"type": "string", "format": "binary"}
    files = {
        "table": file | {"description": "CSV, XLSX, XLS or ODS, with id, name, photo and consent"},
        "photos": {"type": "array", "items": file, "description": "Those that its cells name"},
    }
    properties = files | Options.model_json_schema()["properties"]
    schema = {"type": "object", "required": ["table"], "properties": properties}
    return {"required": True, "content": {"multipart/form-data": {"schema": schema}}}


@routes.post(
    "/imports",
    status_code=201,
    openapi_extra=needs("manager", MAX_UPLOAD_BYTES, requestBody=_form()),
)
async def preview_import(request: Request, call: Caller) -> Import:
    """Changes nothing. Its columns are those of `shadegate-host enrol`. Send up to 1,000 photos
    at a time; someone whose photo is not sent keeps the face that they have."""
    async with request.form(max_files=MAX_FILES + 1, max_fields=20) as form:
        if not isinstance(table := form.get("table"), UploadFile):
            raise HTTPException(422, "send a form with the spreadsheet as its file `table`")
        try:
            given = {key: text for key, text in form.items() if isinstance(text, str) and text}
            options = Options.model_validate(given)
        except ValidationError as error:
            raise HTTPException(422, describe_invalid(error)) from None
        photos = [each for each in form.getlist("photos") if isinstance(each, UploadFile)]
        work = call.services.imports.submit(_prepare, call, table, photos, options)
        requests, notes = await asyncio.wrap_future(work)
    name = Path(table.filename or "a table").name[:100]
    upload = Upload(name, requests, options.whole_staff, options.most_leavers, None)
    report = await run_in_threadpool(_apply, call, upload, dry_run=True)
    upload_id = call.services.uploads.put(
        call.identity.name, upload._replace(revision=report.revision or "")
    )
    return _described(upload_id, "preview", report, notes)


@routes.post("/imports/{id}/apply", openapi_extra=needs("manager"))
def apply_previewed_import(id: str, call: Caller) -> Import:
    """Makes the changes that the preview showed, within 30 minutes. It is refused if the site has
    changed since."""
    report = _apply(call, call.services.uploads.get(call.identity.name, id), dry_run=False)
    call.services.uploads.drop(call.identity.name, id)
    return _described(id, "applied", report, card_misfits(call.site))


def _prepare(
    call: Call, file: UploadFile, photos: list[UploadFile], options: Options
) -> tuple[list[EnrolmentRequest], list[str]]:
    if len(content := file.file.read(MAX_TABLE_BYTES + 1)) > MAX_TABLE_BYTES:
        raise HTTPException(413, f"the table is over {MAX_TABLE_BYTES:,} bytes; split it")
    how = conventions_of(call.site, options.dates)
    table = parse_table(content, file.filename or "the table", how, options.encoding, options.sheet)
    with TemporaryDirectory(prefix="shadegate-import-") as folder:
        uploaded = UploadedPhotos(Path(folder), ((x.filename or "", x.file) for x in photos))
        unsent = _point_cells_at(uploaded, table)
        requests = prepare_import(call.site, table, Path(folder))
    with call.site.reading() as records:
        known = {x.id for x in records.with_ids(unsent).values() if x.faces or x.consent_withdrawn}
    for request in requests:
        request.stamps.clear()  # of files that are gone
        request.notes = [uploaded.with_their_names(note) for note in request.notes]
        if error := request.photo_error:
            request.photo_error = RefusedError(error.reason, uploaded.with_their_names(str(error)))
        elif (cell := unsent.get(request.row.id)) and request.row.id not in known:
            cause = f"{cell!r:.200} is not among the photos sent, or several have that name"
            request.photo_error = RefusedError("no_photo", cause)
    kept = [f"{len(known)} whose photos were not sent keep the faces that they have"]
    return requests, table.notes + (kept if known else [])


def _point_cells_at(uploaded: UploadedPhotos, table: Table) -> dict[str, str]:
    """Returns, by person, the cells that name no upload. They count as absent."""
    unsent = {}
    for row in (row for row in table.rows if row.values.get("photo")):
        lines = row.values.pop("photo")
        if files := uploaded.find(lines):
            row.values["photo"] = files
        else:
            unsent[row.id] = "; ".join(lines)
    return unsent


def _apply(call: Call, upload: Upload, dry_run: bool) -> ImportReport:
    actor = call.actor._replace(source=f"{call.actor.source}, importing {upload.name}")
    if upload.revision == "" and call.site.head().revision:
        raise ShadegateError("the site has changed since the preview; look at it again")
    return apply_import(
        call.site,
        upload.requests,
        actor,
        dry_run,
        upload.whole_staff,
        upload.most_leavers,
        upload.revision or None,
    )


def _described(
    upload_id: str, stage: Literal["preview", "applied"], report: ImportReport, notes: list[str]
) -> Import:
    rows = [
        RowNote(
            rows=result.rows,
            id=result.id,
            outcome=result.outcome,
            reason=result.refusal.reason if result.refusal else None,
            text=" ".join(sentence(str(x)) for x in (result.refusal, *result.notes) if x),
        )
        for result in report.results
        if result.refusal or result.notes
    ]
    return Import(
        id=upload_id,
        stage=stage,
        counts=Counter(result.outcome for result in report.results),
        changes=[Changed.of(change) for change in report.changes],
        rows=rows,
        notes=[sentence(note) for note in (*notes, *report.notes)],
    )
