"""Who stands to lose entry by face when doors change their recognition model."""

from collections.abc import Mapping
from functools import partial

from shadegate.access.roster import Roster
from shadegate_host.deploy import door_roster
from shadegate_host.deploy.connection import Connection
from shadegate_host.deploy.on_door import Report
from shadegate_host.deploy.release import Release, RosterNeeds
from shadegate_host.deploy.rollout import Job, in_groups
from shadegate_host.site.inventory import SshTarget


def survey(
    roster: Roster, releases: Mapping[str, Release], targets: Mapping[str, SshTarget], at_once: int
) -> dict[str, set[str]]:
    """By door, the ids of those who would lose entry if it switched now. It changes nothing.

    A door that cannot be asked now is asked again as it is deployed, and then stays as it is.
    """
    models = {model for person in roster.people for model in person.templates}
    jobs = [
        Job(name, targets[name], partial(_ask, needs=release.needs))
        for name, release in releases.items()
        if release.needs.embedder and models - {release.needs.embedder}
    ]
    return {each["door"]: each["lost"] for each in in_groups(jobs, at_once) if each.get("lost")}


def _ask(pi: Connection, needs: RosterNeeds) -> Report:
    return {"lost": door_roster.would_lose_face(pi, needs)}
