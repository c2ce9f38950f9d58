import ssl

import httpx2
import pytest

from shadegate.errors import ShadegateError
from shadegate_host.web.console.guard import TOKEN_VARIABLE, token_for
from shadegate_host.web.console.server import serve
from support.console import running_console
from support.tls import certificate

TOKEN = "a-token-for-this-test"


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "rebound.example"},
        {"host": "127.0.0.1.rebound.example:80", "origin": "http://127.0.0.1.rebound.example:80"},
        {"origin": "https://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site", "sec-fetch-dest": "iframe"},
    ],
)
def test_other_sites_and_host_names_are_refused(client, headers):
    for answer in (client.get("/", headers=headers), client.post("/api/check", headers=headers)):
        assert answer.status_code == 403
        assert "access-control-allow-origin" not in answer.headers


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "LocalHost:9000", "origin": "http://localhost:9000"},  # through an SSH tunnel
        {"host": "[::1]:9000"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"},  # a link
    ],
)
def test_this_machines_own_names_are_served_under_a_strict_policy(client, headers):
    answer = client.get("/", headers=headers)
    assert answer.status_code == 200
    assert answer.headers["content-security-policy"].startswith("default-src 'none'")
    assert "unsafe" not in answer.headers["content-security-policy"]


@pytest.mark.parametrize("path", ["/static/__init__.py", "/static/..%2Fapp.py", "/docs"])
def test_only_the_pages_own_files_are_served(client, path):
    assert client.get(path).status_code == 404


def test_every_address_but_loopback_gets_a_token(monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    assert token_for("127.0.0.1") is token_for("::1") is None
    tokens = {token_for(address) for address in ("0.0.0.0", "::", "192.0.2.7")}
    assert [len(token) for token in tokens] == [32] * 3
    monkeypatch.setenv(TOKEN_VARIABLE, "1234")
    with pytest.raises(ShadegateError, match="16 to 256"):
        token_for("0.0.0.0")


def test_a_token_is_needed_for_everything_and_its_link_lets_a_browser_in(model_folder, tmp_path):
    cert, key = certificate(tmp_path, "localhost")
    trust = ssl.create_default_context(cafile=cert)
    with (
        running_console(
            tmp_path, "--cert", cert, "--key", key, **{TOKEN_VARIABLE: TOKEN}
        ) as console,
        httpx2.Client(verify=trust, timeout=120, trust_env=False) as client,
    ):
        link = console.url.replace("https://127.0.0.1", "https://localhost")
        client.base_url = link.partition("?")[0]
        for path in ("/", "/api/model", "/?token=wrong", "/?token=é"):
            assert client.get(path).status_code == 401
        assert client.get("/", headers={"authorization": f"Bearer {TOKEN}"}).status_code == 200
        assert "token" not in str(client.get(link, follow_redirects=True).url)
        assert client.get("/api/model").status_code == 200
        foreign = {"origin": "http://127.0.0.1:1"}
        assert client.post("/api/flash/challenge", headers=foreign).status_code == 403


def test_a_port_in_use_and_other_mistakes_are_named(console, tmp_path):
    with pytest.raises(ShadegateError, match="choose another --port"):
        serve("127.0.0.1", httpx2.URL(console.url).port, None, None, None)
    with pytest.raises(ShadegateError, match="absent"):
        serve("127.0.0.1", 0, tmp_path / "absent", None, None)
    with pytest.raises(ShadegateError, match="PEM certificate"):
        serve("127.0.0.1", 0, None, tmp_path / "cert.pem", tmp_path / "key.pem")
