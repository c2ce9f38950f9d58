from types import SimpleNamespace

import pytest

from support.broker import broker, mosquitto  # noqa: F401
from support.host import host  # noqa: F401
from support.server import new_site, serving


@pytest.fixture(scope="module")
def doorless(tmp_path_factory):
    """A server whose site has no broker, and its first administrator."""
    site = new_site(tmp_path_factory.mktemp("doorless"))
    with serving(site) as server:
        yield SimpleNamespace(
            site=site, server=server, url=server.url, admin=server.first_administrator()
        )
