"""Where alerts are sent."""

from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from shadegate.errors import ShadegateError
from shadegate_host.web.server import destinations
from shadegate_host.web.server.api.bodies import Body, Label
from shadegate_host.web.server.guard import Call, Caller, guarded_routes, needs
from shadegate_host.web.server.wording import sentence

routes = guarded_routes("Alerts")
_ADMINISTRATOR = needs("administrator")


class NewDestination(Body):
    url: str = Field(
        max_length=2000,
        description="An Apprise address. It is never shown again",
        examples=["ntfys://ntfy.sh/my-secret-topic", "json://localhost:8080/hook"],
    )
    name: Label | None = Field(default=None, description="Left out, the service's name")


class Destination(BaseModel):
    id: str
    name: str
    kind: str = Field(description="The address's scheme, such as `ntfys`")
    unsent: int = Field(description="Alerts that wait to be sent")
    trouble: str | None = Field(description="Why the last message was not sent")


class DestinationList(BaseModel):
    destinations: list[Destination]


@routes.get("/alerts", openapi_extra=_ADMINISTRATOR)
def list_alert_destinations(call: Caller) -> DestinationList:
    """Each is told of a door offline for 30 s, an alarm, a roster two minutes late and a failed
    audit: once for each incident, and again when it has been over for five minutes."""
    listed = call.services.destinations.listed()
    return DestinationList(destinations=[_described(call, each) for each in listed])


@routes.post("/alerts", status_code=201, openapi_extra=_ADMINISTRATOR)
def add_alert_destination(body: NewDestination, call: Caller) -> Destination:
    """Mail, ntfy, Slack, a webhook, or any other service that Apprise knows."""
    destination = call.services.destinations.add(body.name, body.url)
    call.record(f"had alerts sent to {destination.name}")
    return _described(call, destination)


@routes.post("/alerts/{id}/test", status_code=204, openapi_extra=_ADMINISTRATOR)
def send_test_alert(id: str, call: Caller) -> None:
    """Answers 502 if the service does not take it."""
    destination = call.services.destinations.get(id)
    call.record(f"tested the alerts to {destination.name}")
    try:
        destinations.send(
            destination, "Shadegate: a test", "Alerts from your doors will come here."
        )
    except ShadegateError as error:
        raise HTTPException(502, str(error)) from None


@routes.delete("/alerts/{id}", status_code=204, openapi_extra=_ADMINISTRATOR)
def remove_alert_destination(id: str, call: Caller) -> None:
    """It is sent no further alert."""
    destination = call.services.destinations.get(id)
    call.services.destinations.remove(id)
    call.record(f"stopped the alerts to {destination.name}")


def _described(call: Call, destination: destinations.Destination) -> Destination:
    outbox = call.services.alerts.outboxes[destination.id]
    return Destination(
        id=destination.id,
        name=destination.name,
        kind=destination.url.partition(":")[0],
        unsent=len(outbox.lines),
        trouble=outbox.trouble and sentence(outbox.trouble),
    )
