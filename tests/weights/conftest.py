import functools
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest

from shadegate.vision.manifest import manifest
from shadegate_host.weights.sources import from_package


@pytest.fixture(scope="session")
def sface_onnx():
    return from_package(manifest()["models"]["embedder"]["original"]).content


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A web server on loopback, and the folder that it serves."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path / "site"
    folder.mkdir()
    handler = functools.partial(SimpleHTTPRequestHandler, directory=folder)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield SimpleNamespace(folder=folder, url=f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
