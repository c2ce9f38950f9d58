"""The address at which a one-time token sets a password."""

from shadegate_host.web.server.store import Store

DEFAULT_PORT = 8700


def link_to(store: Store, token: str) -> str:
    """At the address where the server last ran."""
    return f"{store.setting('url', f'http://127.0.0.1:{DEFAULT_PORT}/')}setup?token={token}"
