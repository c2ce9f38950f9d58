"""The [mqtt] table of a door's configuration, and the secrets that it points to."""

import ssl
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from shadegate.errors import ShadegateError
from shadegate.strict import LocalPath, Strict, read_text, require_private

_Prefix = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+(/[A-Za-z0-9_-]+)*$", max_length=128)]


class TlsSettings(Strict):
    ca_file: LocalPath | None = None
    """By default, the system's authorities."""
    cert_file: LocalPath | None = None
    """The door's own certificate."""
    key_file: LocalPath | None = None
    """Its key, with no passphrase."""

    @model_validator(mode="after")
    def _certificate_has_key(self) -> Self:
        if (self.cert_file is None) != (self.key_file is None):
            raise ValueError("give both cert_file and key_file, or neither")
        return self

    def context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file and self.key_file:
                require_private(self.key_file)
                # With no password at all, OpenSSL would wait for one on the terminal.
                context.load_cert_chain(self.cert_file, self.key_file, password="")
        except OSError as error:
            files = ", ".join(str(path) for _, path in self if path)
            raise ShadegateError(
                f"mqtt.tls cannot be loaded from {files} ({error}); each must be a PEM file, "
                "and the key must be the certificate's, with no passphrase"
            ) from error
        return context


class MqttSettings(Strict):
    host: str = Field(pattern=r"^[A-Za-z0-9_.:-]{1,253}$")
    """The broker's name or address."""
    port: int | None = Field(default=None, ge=1, le=65535)
    """By default 1883, or 8883 with TLS."""
    prefix: _Prefix = "shadegate"
    """The topic levels before the door's name."""
    username: str | None = Field(default=None, min_length=1, max_length=256)
    password_file: LocalPath | None = None
    """It holds the password alone."""
    tls: TlsSettings | None = None
    """This table turns TLS on, even if it is empty. The broker's certificate and name are always
    checked. The files are PEM."""
    allow_plaintext_to: str | None = None
    """Without TLS, a `host` other than loopback must be repeated here."""
    keepalive_s: int = Field(default=15, ge=2, le=300)
    """The broker reports a silent door `offline` after one and a half of these."""
    home_assistant: bool = True
    """Whether the door announces itself to Home Assistant."""
    home_assistant_prefix: _Prefix = "homeassistant"

    @property
    def port_in_use(self) -> int:
        return self.port or (8883 if self.tls else 1883)

    def password(self) -> str | None:
        return _read_password(self.password_file) if self.password_file else None

    @model_validator(mode="after")
    def _is_protected(self) -> Self:
        if not (self.tls or _is_loopback(self.host) or self.allow_plaintext_to == self.host):
            raise ValueError(
                f"the connection to {self.host} would not be encrypted; add an [mqtt.tls] table, "
                f'or accept that with allow_plaintext_to = "{self.host}"'
            )
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        return self


def _read_password(path: Path) -> str:
    require_private(path)
    return read_text(path, 4096).strip("\r\n")


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
