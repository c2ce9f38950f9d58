"""Which keys a replacement covers, and the making of them."""

from collections.abc import Collection

from shadegate.errors import ShadegateError
from shadegate_host.deploy.certificates import Holder
from shadegate_host.deploy.mosquitto import STAFF, SiteTls
from shadegate_host.site.history import Actor, Change, FieldChange
from shadegate_host.site.inventory import INVENTORY_NAME, load_inventory, set_in_file
from shadegate_host.site.service import Site

_WORDS = "all", "site", "broker", *STAFF


class Replacement:
    def __init__(self, site: Site, holders: Collection[str]) -> None:
        """Each of `holders` is a door, or one of `_WORDS`."""
        self._site, self._holders, listed = site, holders, site.doors()
        tls = SiteTls(site)
        for name in holders:
            if (name in listed) == (name in _WORDS):
                raise ShadegateError(
                    f"{name!r} must be either a door or one of {', '.join(_WORDS)}"
                )
            if name in ("broker", *STAFF) and not tls.plan():
                raise ShadegateError(f"this site has made no certificate for {name}")
        self.is_everything = "all" in holders
        self._has_site_key = self.is_everything or "site" in holders
        # Nothing can withdraw the broker's certificate, so its authority must go with it.
        has_authority = self.is_everything or "broker" in holders
        self._stolen = [name for name in listed if name in holders]
        self.concerns_every_door = self._has_site_key or has_authority
        self.doors = listed if self.concerns_every_door else self._stolen
        self.staff = [name for name in STAFF if (has_authority or name in holders) and tls.plan()]
        self.certificates: list[Holder] = []
        if tls.plan():
            self.certificates += map(tls.staff, self.staff)
            self.certificates += map(tls.door, listed if self.is_everything else self._stolen)
            self.certificates += [tls.authority, tls.broker] if has_authority else []
            self.certificates += [tls.door_authority] if self.is_everything else []

    def make_keys(self, actor: Actor) -> None:
        site = self._site
        with site.editing(actor) as editor:
            fields = (FieldChange(name, "old", "new", False) for name in self._holders)
            editor.note(Change("keys", fields=tuple(fields)))
            if self.doors:  # so that each shows as behind until it can open a new roster
                editor.revise()
        if self._has_site_key:
            site.replace_key(actor)
        for name, door in load_inventory(site.folder).doors.items():
            if name in self._stolen:
                generation = {"key_generation": door.key_generation + 1}
                set_in_file(site.folder / INVENTORY_NAME, ("doors", name), generation)
        for holder in self.certificates:
            holder.make_key()
