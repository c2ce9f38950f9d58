"""Every route, with every role and with none."""

import re

import pytest

from shadegate_host.web.server.accounts import ROLES
from support.server import PASSWORD, Api

# Written out, so that a route cannot be added or loosened unseen.
LEAST_ROLE = {
    None: "use_one_time_link describe_one_time_link sign_in",
    "viewer": """who_am_i sign_out change_own_password get_status list_doors get_door list_people
        get_person list_visitors get_rules list_events export_events list_changes who_came_in
        export_who_came_in who_needs_a_new_photo explain_access get_audit""",
    "reception": """buzz_in lock lock_door_down lock_site_down add_visitor revoke
        capture_face_from_photo capture_at_door""",
    "manager": """hold_open end_door_lockdown end_site_lockdown add_person change_person add_card
        cancel_card reinstate erase export_person preview_import apply_previewed_import
        change_settings put_everyone_in_group set_group remove_group set_schedule remove_schedule
        add_holiday remove_holiday set_opening_hours remove_opening_hours verify_archive""",
    "administrator": """retire_door acknowledge_fault list_accounts add_account reset_password
        change_role remove_account list_tokens add_token revoke_token list_alert_destinations
        add_alert_destination send_test_alert remove_alert_destination""",
}
NEEDED = {name: role for role, names in LEAST_ROLE.items() for name in names.split()}


@pytest.fixture(scope="module")
def operations(doorless):
    description = Api(doorless.url).read("openapi.json")
    return [
        (operation["operationId"], method.upper(), re.sub("{.*?}", "x", path[5:]), operation)
        for path, methods in description["paths"].items()
        for method, operation in methods.items()
    ]


def guarded(operations):
    """Signing out comes last."""
    return sorted((x for x in operations if NEEDED[x[0]]), key=lambda x: x[0] == "sign_out")


def test_the_description_has_every_route_with_its_roles(operations):
    assert sorted(name for name, *_ in operations) == sorted(NEEDED)
    for name, _, _, operation in operations:
        assert next(iter(operation["x-roles"]), None) == NEEDED[name]
        assert not operation["description"].startswith("Roles"), f"{name} is not described"


@pytest.mark.parametrize("token", [None, "shadegate_unknown"])
def test_a_stranger_is_refused_before_anything_is_read(doorless, operations, token):
    stranger = Api(doorless.url, token, cookies={"shadegate-session": "unknown"})
    for name, method, path, _ in guarded(operations):
        assert stranger.request(method, path, content=b"{not json").status_code == 401, name
    assert stranger.get(doorless.url).headers["location"] == "/sign-in"
    for path in ("docs", "redoc", "openapi.json", "static/index.html", "static/..%2Fapp.py"):
        assert stranger.get(doorless.url + path).status_code == 404


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("by", ["session", "token"])
def test_each_role_reaches_its_own_routes_and_no_others(doorless, operations, role, by):
    if by == "token":
        made = doorless.admin.call("POST", "tokens", {"name": "a test", "role": role})
        client = Api(doorless.url, made["token"])
    else:
        doorless.admin.call("POST", "accounts", {"name": role, "role": role, "password": PASSWORD})
        client = Api(doorless.url).begin("session", name=role)
    for name, method, path, _ in guarded(operations):
        status = client.request(method, path).status_code
        if ROLES.index(role) >= ROLES.index(NEEDED[name]):
            assert status not in (401, 403, 405, 500), name
        else:
            assert status == 403, name


def test_another_site_cannot_use_a_session(doorless, operations):
    browser = Api(doorless.url).begin("session", name="ada")
    forgeries = [{"origin": "https://other.example"}, {"sec-fetch-site": "cross-site"}]
    for name, method, path, _ in operations:
        unproven = [{"x-csrf-token": ""}] if NEEDED[name] and method != "GET" else []
        for headers in forgeries + unproven:
            assert browser.request(method, path, headers=headers).status_code == 403, name


def test_no_body_is_read_past_its_limit(doorless):
    def endless():
        yield from [b" " * 100_000] * 3

    for content in (b" " * 300_000, endless()):
        answer = Api(doorless.url).post("session", content=content)
        assert (answer.status_code, "over 262,144 bytes" in answer.text) == (413, True)


def test_every_answer_carries_the_policy(doorless):
    for path in ("sign-in", "static/app.js", "api/people", "nothing"):
        headers = Api(doorless.url).get(doorless.url + path).headers
        assert headers["content-security-policy"].startswith("default-src 'none'")
        assert headers["cache-control"] == "no-store"
