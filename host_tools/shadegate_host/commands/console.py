"""`shadegate-host console`: try liveness in a browser."""

import argparse
import signal
from contextlib import suppress
from pathlib import Path

from shadegate.errors import ShadegateError
from shadegate_host.arguments import whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port",
        type=whole_number(0, 65535),
        default=8600,
        metavar="N",
        help="0 takes any free one (default: %(default)s)",
    )
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        metavar="ADDRESS",
        help="where to listen; beyond loopback, clients need a token (default: %(default)s)",
    )
    parser.add_argument(
        "--model",
        type=Path,
        metavar="DIR",
        help="a site's own liveness models (default: the shipped ones)",
    )
    parser.add_argument(
        "--cert",
        type=Path,
        metavar="FILE",
        help="serve HTTPS, which a camera on another device needs, with this PEM certificate",
    )
    parser.add_argument("--key", type=Path, metavar="FILE", help="the certificate's private key")


def run(arguments: argparse.Namespace) -> int:
    if bool(arguments.cert) != bool(arguments.key):
        raise ShadegateError("HTTPS needs both --cert and --key")
    # Imported late, so that --help need not wait for the web server.
    from shadegate_host.web.console.server import serve

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # tidy up as for Ctrl+C
    with suppress(KeyboardInterrupt):
        serve(arguments.host, arguments.port, arguments.model, arguments.cert, arguments.key)
    return 0
