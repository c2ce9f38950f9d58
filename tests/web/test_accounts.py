import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from shadegate.errors import ShadegateError
from shadegate_host.web.server import run, throttle
from shadegate_host.web.server.accounts import LINK_S, SESSION_S, Accounts
from shadegate_host.web.server.app import create_app
from shadegate_host.web.server.services import Services
from shadegate_host.web.server.store import STORE_NAME, Store
from support.broker import eventually
from support.host import HOST
from support.server import PASSWORD, Api, new_site


class Clock:
    now_s = 1000.0

    def __call__(self):
        return self.now_s


def account(doorless, name, role="manager"):
    link = doorless.admin.call("POST", "accounts", {"name": name, "role": role})
    assert link["setup_url"] == f"{doorless.url}setup?token={link['setup_token']}"
    return Api(doorless.url).begin("setup", token=link["setup_token"])


def test_the_first_link_is_printed_and_works_once(doorless):
    printed = doorless.server.printed
    assert printed["setup_url"] in doorless.server.log_file.read_text()
    again = {"token": printed["setup_token"], "name": "eve", "password": PASSWORD}
    assert Api(doorless.url).post("setup", json=again).status_code == 403


def test_no_secret_is_on_disk(doorless):
    token = doorless.admin.call("POST", "tokens", {"name": "x", "role": "viewer"})["token"]
    stored = b"".join(file.read_bytes() for file in doorless.site.folder.glob("*.sqlite3*"))
    assert b"$argon2id$" in stored
    for secret in (PASSWORD, token, doorless.admin.cookies["shadegate-session"]):
        assert secret.encode() not in stored
    assert (doorless.site.folder / STORE_NAME).stat().st_mode & 0o077 == 0


def test_guessing_is_slowed_alike_for_known_and_unknown_names(doorless):
    account(doorless, "guessed")
    for name in ("guessed", "nobody"):
        tries = [{"name": name, "password": "wrong"}] * 5 + [{"name": name, "password": PASSWORD}]
        answers = [Api(doorless.url).post("session", json=body) for body in tries]
        assert [answer.status_code for answer in answers] == [401] * 5 + [429]
        assert int(answers[-1].headers["retry-after"]) > 200
    Api(doorless.url).begin("session", name="ADA")


def test_guessers_elsewhere_cannot_lock_the_owner_out():
    guard = throttle.Throttle(clock := Clock())
    assert not guard.begin("ada", "desk")
    guard.succeed("ada", "desk")
    waits = [guard.begin("ada", f"guesser {n}") for n in range(40)]
    assert waits.count(0) == throttle.FOR_ONE_NAME.attempts
    assert not guard.begin("ada", "desk")
    assert [guard.begin(f"name {n}", "one") for n in range(40)].count(0) == 30
    clock.now_s += 3601
    assert not guard.begin("ada", "guesser 39")


def test_sessions_and_links_expire(tmp_path):
    accounts = Accounts(Store(tmp_path), clock := Clock())
    stale = accounts.first_link()
    clock.now_s += LINK_S
    with pytest.raises(ShadegateError, match="expired"):
        accounts.redeem(stale, "ada", PASSWORD)
    with pytest.raises(ShadegateError, match="12 to"):
        accounts.redeem(link := accounts.first_link(), "ada", "short")
    assert accounts.first_link() != link  # as after a restart
    session = accounts.sign_in(accounts.redeem(link, "ada", PASSWORD), PASSWORD)
    assert accounts.first_link() is None
    clock.now_s += SESSION_S - 1
    assert accounts.of_session(session).role == "administrator"
    clock.now_s += 1
    assert accounts.of_session(session) is None


def test_whatever_is_taken_away_ends_at_once(doorless):
    admin, bo = doorless.admin, account(doorless, "bo/../bo", "administrator")
    made = [bo.call("POST", "tokens", {"name": x, "role": "manager"}) for x in ("one", "two")]
    first, second = (Api(doorless.url, each["token"]) for each in made)
    admin.call("DELETE", f"tokens/{made[0]['id']}")
    assert first.get("doors").status_code == 401
    admin.call("PATCH", "accounts/bo%2F..%2Fbo", {"role": "viewer"})
    assert bo.read("session")["role"] == second.read("session")["role"] == "viewer"
    admin.call("DELETE", "accounts/bo%2F..%2Fbo")
    assert bo.get("doors").status_code == second.get("doors").status_code == 401
    assert "last administrator" in admin.delete("accounts/ada").text
    assert "last administrator" in admin.patch("accounts/ada", json={"role": "viewer"}).text
    acts = admin.told(kind="act")
    assert {"ada removed the account bo/../bo", "ada revoked the token one"} < set(acts)


def test_a_new_password_ends_other_sessions_and_signing_out_ends_this_one(doorless):
    here, there = account(doorless, "cy"), Api(doorless.url).begin("session", name="cy")
    change = {"current_password": "wrong", "password": "another good password"}
    assert here.put("session/password", json=change).status_code == 400
    session = here.call("PUT", "session/password", change | {"current_password": PASSWORD})
    assert there.get("doors").status_code == 401
    copy = Api(doorless.url, cookies=dict(here.cookies))
    here.call("DELETE", "session", headers={"x-csrf-token": session["csrf_token"]})
    assert copy.get("doors").status_code == 401


def test_a_lost_password_is_reset_from_the_shell(doorless, host):
    di = account(doorless, "di")
    (link,) = host("accounts", "reset", "di", "--site", doorless.site.folder).lines
    assert link["setup_url"].startswith(doorless.url)
    assert di.get("doors").status_code == 401
    assert di.post("session", json={"name": "di", "password": PASSWORD}).status_code == 401
    assert di.begin("setup", token=link["setup_token"]).read("session")["name"] == "di"
    assert host("accounts", "first", "--site", doorless.site.folder).status == 2


def test_a_restored_site_signs_nobody_in(doorless, host, tmp_path):
    token = doorless.admin.call("POST", "tokens", {"name": "old", "role": "manager"})["token"]
    (tmp_path / "phrase").write_text(PASSWORD)
    file = tmp_path / "backup", "--passphrase-file", tmp_path / "phrase"
    assert host("backup", *file, "--site", doorless.site.folder).status == 0
    assert host("restore", *file, "--site", tmp_path / "site").status == 0
    accounts = Accounts(Store(tmp_path / "site"))
    assert not (accounts.of_token(token) or accounts.sign_in("ada", PASSWORD))
    assert accounts.redeem(accounts.reset("ada"), None, PASSWORD) == "ada"


def test_a_second_server_is_refused(doorless):
    command = [HOST, "serve", "--site", doorless.site.folder, "--port", "0"]
    assert "another server runs" in subprocess.run(command, capture_output=True, text=True).stderr


def test_beyond_loopback_there_is_only_https(tmp_path, monkeypatch):
    """It listens on loopback even so, and is told that this is the network."""
    servers, links, site = [], [], new_site(tmp_path)
    real = run.AnnouncingServer
    monkeypatch.setattr(run, "is_loopback", lambda _: False)
    monkeypatch.setattr(run, "AnnouncingServer", lambda *x: servers.append(real(*x)) or servers[0])
    services = Services(site)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(
            run.serve, services, create_app(services), "127.0.0.1", 0, on_start=links.append
        )
        url, _, token = eventually(lambda: links)[0].partition("setup?token=")
        try:
            trust = ssl.create_default_context(cafile=site.folder / "tls" / "web-ca.pem")
            body = {"token": token, "name": "ada", "password": PASSWORD}
            cookie = Api(url, verify=trust).post("setup", json=body).headers["set-cookie"]
            assert url.startswith("https://")
            assert all(flag in cookie for flag in ("Secure", "HttpOnly", "SameSite"))
            with pytest.raises(httpx2.TransportError):
                Api(url.replace("https", "http")).get("openapi.json")
        finally:
            servers[0].should_exit = True
