"""`shadegate-host building`: a demonstration of the server, with virtual doors."""

import argparse
import signal
import sys
import threading
import webbrowser
from contextlib import suppress

from shadegate_host.commands.serve import add_port_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_port_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    # Imported late, so that --help need not wait for the models and the web server.
    from shadegate_host.web.building.run import run_building

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # tidy up as for Ctrl+C
    with suppress(KeyboardInterrupt):
        run_building(arguments.port, _open_in_browser)
    return 0


def _open_in_browser(link: str) -> None:
    if sys.stdout.isatty():  # in a thread, since a browser may not return until it is closed
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
