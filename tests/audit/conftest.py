import pytest

from shadegate_host.site.audit.archive import open_archive
from support.host import host, make_site

__all__ = ["host"]


@pytest.fixture
def site(tmp_path):
    return make_site(tmp_path / "site")


@pytest.fixture
def archive(tmp_path):
    with open_archive(tmp_path / "archive.sqlite3") as opened:
        yield opened
