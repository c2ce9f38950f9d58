"""Whether the doors' journals are whole and unaltered."""

from datetime import UTC, datetime

from pydantic import BaseModel, Field

from shadegate_host.site.audit import faults
from shadegate_host.site.lookup import NotFoundError
from shadegate_host.web.server.guard import Caller, guarded_routes, needs
from shadegate_host.web.server.wording import sentence

routes = guarded_routes("Audit")


class Fault(BaseModel):
    id: str
    door: str | None = Field(description="Null if it concerns the whole archive")
    kind: str
    found: datetime
    text: str


class Audit(BaseModel):
    faults: list[Fault] = Field(description="Each stands until it is acknowledged")
    verified: datetime | None = Field(description="When the whole archive was last reread")
    verifying: bool


@routes.get("/audit", openapi_extra=needs("viewer"))
def get_audit(call: Caller) -> Audit:
    """Each record is verified as it comes, and the whole archive once a day."""
    verification = call.services.verification
    is_running, finished_s = verification.is_running, verification.finished_s
    with call.services.archive() as archive:
        found = [
            Fault(id=_id(x), door=x.door or None, kind=x.kind, found=x.found, text=sentence(x.text))
            for x in faults.open_faults(archive)
        ]
    verified = datetime.fromtimestamp(finished_s, UTC) if finished_s else None
    return Audit(faults=found, verified=verified, verifying=is_running)


@routes.post("/audit/verify", status_code=202, openapi_extra=needs("manager"))
def verify_archive(call: Caller) -> Audit:
    """Starts rereading the whole archive. It has finished when `verifying` is false."""
    call.record("had the archive verified")
    call.services.verification.ask()
    return get_audit(call)


@routes.post(
    "/audit/faults/{id}/acknowledge", status_code=204, openapi_extra=needs("administrator")
)
def acknowledge_fault(id: str, call: Caller) -> None:
    """It is reported no more, and who said so is recorded."""
    with call.services.archive() as archive:
        if not (found := [fault for fault in faults.open_faults(archive) if _id(fault) == id]):
            raise NotFoundError("there is no such fault; it may be acknowledged already")
        faults.acknowledge(archive, found, call.identity.name)
        call.services.monitor.read_faults(archive)


def _id(fault: faults.Fault) -> str:
    return ".".join(map(str, fault[:4]))
