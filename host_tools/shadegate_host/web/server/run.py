"""Serves one site until stopped."""

import ctypes
import fcntl
import gc
import json
import logging
import os
import resource
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cryptography.hazmat.primitives.hashes import SHA256
from starlette.types import ASGIApp

from shadegate.errors import ShadegateError
from shadegate.notifier import SystemdNotifier
from shadegate_host.deploy.certificates import Holder, ensure_authority, ensure_server
from shadegate_host.site.service import Site
from shadegate_host.web.listening import EVERY_ADDRESS, AnnouncingServer, bound, configured, url_of
from shadegate_host.web.origins import is_loopback
from shadegate_host.web.server.links import link_to
from shadegate_host.web.server.services import Services

log = logging.getLogger(__name__)

LOCK_NAME = "server.lock"
M_ARENA_MAX = -8  # from glibc's malloc.h
OPEN_FILES = 4096  # each photo of an import waits in a file of its own


def serve(
    services: Services,
    app: ASGIApp,
    host: str,
    port: int,
    *,
    name: str | None = None,
    certificate: tuple[Path, Path] | None = None,
    on_start: Callable[[str], object] = lambda _link: None,
    on_stop: Callable[[], None] = lambda: None,
) -> None:
    """`name` is what browsers call this computer. `on_start` is given the address to open."""
    _allow_open_files()
    _reuse_memory()
    with _only_server(services.site), bound(host, port) as listener:
        address, port = listener.getsockname()[:2]
        name = name or (socket.gethostname() if address in EVERY_ADDRESS else host)
        if not (certificate or is_loopback(address)):
            holder = own_certificate(services.site, name)
            certificate = holder.cert_file, holder.key_file
            log.info(
                "browsers will warn of the server's own certificate; its SHA-256 is %s",
                holder.certificate().fingerprint(SHA256()).hex(),
            )
        config = configured(app, *certificate or (None, None))
        url = url_of("https" if certificate else "http", name, port)

        def start() -> None:
            on_start(_announce(services, url))
            SystemdNotifier().report(faults=())

        def stop() -> None:
            services.stopping.set()
            on_stop()

        gc.freeze()  # or each full collection would walk every module, and stall an answer
        with services.running():
            AnnouncingServer(config, start, stop).run([listener])


def _allow_open_files() -> None:
    now, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # the system allows fewer
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(now, OPEN_FILES), most))


def _reuse_memory() -> None:
    """Left alone, glibc keeps a heap for each thread, and holds on to large freed blocks."""
    os.environ["MALLOC_MMAP_THRESHOLD_"] = str(2**18)  # for the process that seals rosters
    with suppress(AttributeError):  # other C libraries do neither
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def own_certificate(site: Site, name: str) -> Holder:
    """From an authority of its own, which can vouch for nothing at the broker."""
    authority, holder = (Holder(site.folder / "tls" / stem) for stem in ("web-ca", "web"))
    ensure_authority(authority)
    ensure_server(holder, authority, name)
    return holder


def _announce(services: Services, url: str) -> str:
    services.store.set("url", url)
    line = {"url": url, "api": f"{url}api/openapi.json"}
    if token := services.accounts.first_link():
        line |= {"setup_url": link_to(services.store, token), "setup_token": token}
    print(json.dumps(line), flush=True)
    if token:
        log.info("to make the first administrator, open this link:\n\n  %s\n", line["setup_url"])
    return line.get("setup_url", url)


@contextmanager
def _only_server(site: Site) -> Iterator[None]:
    """Two would record each outage, and send each alert, twice."""
    with (site.folder / LOCK_NAME).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ShadegateError(f"another server runs for {site.folder}; use that one") from None
        yield
