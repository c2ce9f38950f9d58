"""An SSH connection to one door, through pyinfra."""

import json
import logging
import shlex
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from paramiko import SSHException
from pyinfra.api.config import Config as PyinfraConfig
from pyinfra.api.exceptions import ConnectError, PyinfraError
from pyinfra.api.inventory import Inventory
from pyinfra.api.operation import add_op
from pyinfra.api.operations import run_ops
from pyinfra.api.state import State

from shadegate.errors import ShadegateError
from shadegate_host.site.inventory import SshTarget

log = logging.getLogger(__name__)

KEEPALIVE_S = 15
PYTHON = "/usr/bin/python3 -I"


class Connection:
    def __init__(self, door: str, target: SshTarget) -> None:
        self.door, self.target = door, target
        address = {"ssh_hostname": target.host, "ssh_user": target.user, "ssh_port": target.port}
        inventory = Inventory(([(door, address)], {}))  # type: ignore[no-untyped-call]
        self._state = State(inventory, PyinfraConfig(SUDO=True))  # type: ignore[no-untyped-call]
        self._host: Any = inventory.get_host(door)
        self.changes: list[str] = []

    def open(self) -> None:
        try:
            self._host.connect(show_errors=False, raise_exceptions=True)
        except ConnectError as error:
            raise ShadegateError(
                f"{error.args[0]}; check that `ssh` reaches {self.target.host} with your key"
            ) from error
        self._host.connector.client.get_transport().set_keepalive(KEEPALIVE_S)
        self._state.activate_host(self._host)

    def close(self) -> None:
        self._host.disconnect()
        self._host.connector.client.close()

    def fact(self, kind: type, **arguments: Any) -> Any:
        return self._host.get_fact(kind, **arguments)

    def ensure(self, change: str, operation: Callable[..., Any], **arguments: Any) -> None:
        """Run one operation at once, so that the next can depend on what it did."""
        self._state.ops[self._host].clear()
        self._state.is_executing = False
        outcome = add_op(self._state, operation, name=change, **arguments)[self._host]
        try:
            run_ops(self._state)
        except PyinfraError as error:
            raise ShadegateError(f"the step `{change}` failed: {outcome.stderr}") from error
        if outcome.did_change():
            self.changes.append(change)

    def shell(self, command: str, gzipped: bytes | None = None, user: str | None = None) -> str:
        """`gzipped` arrives on standard input in base64, so that no secret waits in a file."""
        feed = gzipped and b64encode(gzipped).decode()
        is_done, output = self._host.run_shell_command(
            command, _sudo=True, _sudo_user=user, _stdin=feed
        )
        if not is_done:
            raise ShadegateError(
                f"a command failed on {self.target.host}: {output.stderr or command}"
            )
        return output.stdout

    def python(self, program: str, *arguments: str) -> Any:
        """What the program prints, as JSON. It has only the system's Python."""
        return json.loads(self.shell(f"{PYTHON} -c {shlex.join([program, *arguments])}"))

    def say(self, doing: str) -> None:
        log.info("%s: %s", self.door, doing)


@contextmanager
def connected(door: str, target: SshTarget) -> Iterator[Connection]:
    connection = Connection(door, target)
    connection.open()
    try:
        connection.shell("true")  # so that a user who may not sudo is told that first
        yield connection
    except (OSError, EOFError, SSHException, PyinfraError) as error:
        raise ShadegateError(
            f"the connection failed ({error}); the Pi finishes or undoes a switch by itself, "
            "so run this again to see how it stands"
        ) from error
    finally:
        connection.close()
