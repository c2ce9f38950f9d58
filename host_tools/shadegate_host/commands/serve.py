"""`shadegate-host serve`: run a site from a browser."""

import argparse
import os
import signal
from contextlib import suppress
from pathlib import Path

from shadegate.commands.run import ONE_THREAD
from shadegate.errors import ShadegateError
from shadegate_host.arguments import whole_number
from shadegate_host.commands.options import add_broker_arguments
from shadegate_host.site.service import Site
from shadegate_host.web.server.links import DEFAULT_PORT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "It prints one line of JSON with its `url`. Until there is an administrator, that line "
        "also has `setup_url`, a link that makes the first. The API is at /api/openapi.json."
    )
    add_broker_arguments(parser, site_required=True)
    add_port_argument(parser)
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        metavar="ADDRESS",
        help="where to listen; beyond loopback it serves only HTTPS (default: %(default)s)",
    )
    parser.add_argument(
        "--name", help="what browsers call this computer, for its links and its own certificate"
    )
    parser.add_argument(
        "--cert", type=Path, metavar="FILE", help="a PEM certificate, in place of its own"
    )
    parser.add_argument("--key", type=Path, metavar="FILE", help="the certificate's private key")


def add_port_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port",
        type=whole_number(0, 65535),
        default=DEFAULT_PORT,
        metavar="N",
        help="0 takes any free one (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    if bool(arguments.cert) != bool(arguments.key):
        raise ShadegateError("give both --cert and --key, or neither")
    os.environ.update(ONE_THREAD)  # idle helper threads would spin, and this may be a door too
    # Imported late, so that --help need not wait for the web server.
    from shadegate_host.web.server.app import create_app
    from shadegate_host.web.server.run import serve
    from shadegate_host.web.server.services import Services

    services = Services(Site.open_or_create(arguments.site), arguments.broker)
    certificate = (arguments.cert, arguments.key) if arguments.cert else None
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # tidy up as for Ctrl+C
    with suppress(KeyboardInterrupt):
        where = arguments.host, arguments.port
        serve(services, create_app(services), *where, name=arguments.name, certificate=certificate)
    return 0
