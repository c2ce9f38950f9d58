"""What stays of an erased person: a mark that only the site's key can tie to an id."""

from shadegate_host.site.lookup import loose_id
from shadegate_host.site.service import Site


def erasure_mark(site: Site, person_id: str) -> str:
    return site.derive(f"erased {loose_id(person_id)}")[:12].hex()
