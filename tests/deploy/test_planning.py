"""All that is decided before a door is touched."""

import json
import re
import socket
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadegate.config import Config
from shadegate.errors import ShadegateError
from shadegate_host.cli import main
from shadegate_host.demo.broker import LOOPBACK
from shadegate_host.deploy import on_door, rollout
from shadegate_host.deploy.boot_pins import boot_lines, releases_at_power_on
from shadegate_host.deploy.door_config import door_config
from shadegate_host.deploy.door_models import DoorModels
from shadegate_host.deploy.on_door import BLOCK_BEGIN, with_block
from shadegate_host.deploy.release import make_release
from shadegate_host.deploy.selection import known_or_new_door
from shadegate_host.site.inventory import SshTarget, load_inventory
from shadegate_host.site.service import Site
from shadegate_host.weights import obtain
from support.site_models import site_model

DOORS = """\
[defaults.lock]
pulse_s = 4  # the strike's rating
[doors.front]
host = "pi@door1.local"
[doors.back]
host = "pi@door2.local"
lock = { pin = 27, active_high = false }
"""


@pytest.fixture
def site(tmp_path):
    made = Site.open_or_create(tmp_path / "site")
    (made.folder / "doors.toml").write_text(DOORS)
    return made


def configured(site, name, more=""):
    (site.folder / "doors.toml").write_text(DOORS + more)
    return door_config(site, load_inventory(site.folder), name)


def released(site, name, model_folder, more=""):
    door = configured(site, name, more)
    return make_release(door, DoorModels(model_folder).files_for(door))


def test_a_door_overrides_single_keys_of_the_defaults(site):
    lock = configured(site, "back").config.lock
    assert (lock.pin, lock.active_high, lock.pulse_s) == (27, False, 4)
    assert configured(site, "front").config.lock.pin == 17


def test_a_door_gets_the_files_that_it_names_and_a_key_of_its_own(site):
    (site.folder / "secret.txt").write_text("sesame\n")
    more = '[defaults.mqtt]\nhost = "localhost"\nusername = "d"\npassword_file = "secret.txt"\n'
    front, back = configured(site, "front", more).files, configured(site, "back", more).files
    tables = tomllib.loads(front["door.toml"].decode())
    assert front[tables["mqtt"]["password_file"]] == b"sesame\n"
    key_file = tables["roster"]["key_file"]
    assert front[key_file].decode() == site.door_key("front").text() != back[key_file].decode()
    renewed = configured(site, "back", f"key_generation = 2\n{more}").files
    assert renewed[key_file].decode() == site.door_key("back", 2).text()


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("ring = { top_left_pin = 27 }", "door back: lock.pin and ring.top_left_pin are both"),
        ("lok = { pin = 5 }", "door back: lok: unknown key"),
        ('door = { state_folder = "/tmp" }', "door.state_folder is set by deploying"),
        ('door = "back"', "door back: door:"),
        ('camera = { record_to = "bursts" }', "must be under /var/lib/shadegate"),
        ('[doors.side]\nhost = "admin@DOOR2.local"', "back and side share a host"),
        ('[doors.Back]\nhost = "pi@door3"', "back and Back share a name"),
        ('[doors.side]\nhost = "-oProxyCommand=x"', "USER@HOST"),
    ],
)
def test_a_mistake_in_the_inventory_is_named(site, more, cause):
    with pytest.raises(ShadegateError, match=cause):
        configured(site, "back", more)


def test_a_release_is_named_after_its_content(site):
    names = [make_release(configured(site, door), {}).name for door in ("front", "front", "back")]
    assert names[0] == names[1] != names[2]


def test_a_release_holds_no_host_tool_and_no_key_of_the_sites(site, model_folder):
    release = released(site, "front", model_folder)
    assert {"lib/shadegate/models/relief.tflite", "shadegate.service"} <= set(release.files)
    assert not [name for name in release.files if "shadegate_host" in name]
    assert site.key_file.read_bytes() not in release.files.values()
    assert b"pyinfra" not in release.files["requirements.txt"]


def test_a_sites_liveness_models_are_part_of_the_release(site, model_folder):
    shipped = released(site, "front", model_folder)
    site_model(site.folder / "liveness", "relief")
    own = released(site, "front", model_folder)
    assert own.name != shipped.name
    assert own.files.keys() - shipped.files.keys() == {
        "liveness/relief.json",
        "liveness/relief.tflite",
    }
    assert tomllib.loads(own.files["door.toml"].decode())["door"]["liveness_folder"] == "liveness"
    assert b"liveness" not in shipped.files["door.toml"]


def test_a_door_can_have_liveness_models_of_its_own(site, model_folder):
    site_model(site.folder / "liveness", "relief")
    site_model(site.folder / "yard", "ib-dnn")
    files = released(site, "back", model_folder, 'door.liveness_folder = "yard"').files
    assert [name for name in files if name.startswith("liveness/")] == [
        "liveness/ib-dnn.json",
        "liveness/ib-dnn.tflite",
    ]


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ('door.liveness_folder = "refused"', "may not go on a door: it lets prints in"),
        ('door.liveness_folder = "damaged"', "relief.tflite is damaged"),
        ('door.liveness_folder = "mistyped"', "holds no liveness model"),
        ("ring.plain_pin = 22", "the door back has a plain ring .* no card reader"),
    ],
)
def test_one_doors_models_stop_a_deploy_before_any_door_is_touched(
    site, model_folder, monkeypatch, capsys, more, cause
):
    site_model(site.folder / "refused", "relief", refusals=["it lets prints in"])
    (site_model(site.folder / "damaged", "relief") / "relief.tflite").write_bytes(b"cut short")
    (site.folder / "doors.toml").write_text(DOORS + more)
    monkeypatch.setattr(rollout, "connected", lambda *_: pytest.fail("it went on"))
    assert main(["deploy", "--site", str(site.folder), "--models", str(model_folder)]) == 2
    assert re.search(cause, capsys.readouterr().err)


def test_a_plain_ring_needs_no_reader_once_its_models_are_validated(site, model_folder):
    site_model(site.folder / "liveness", "ib-dnn", stops_forged_ib=True)
    assert (
        "liveness/ib-dnn.json" in released(site, "back", model_folder, "ring.plain_pin = 22").files
    )


def test_only_a_user_at_a_host_adds_a_door(site):
    assert known_or_new_door(site, "pi@Door2.local") == known_or_new_door(site, "back") == "back"
    assert known_or_new_door(site, "pi@door3.local") == "door3"
    assert known_or_new_door(site, "pi@192.0.2.7:2222") == "192-0-2-7"
    for mistake, cause in ("bakc", "no door bakc"), ("pi@front", "front is at pi@door1.local"):
        with pytest.raises(ShadegateError, match=cause):
            known_or_new_door(site, mistake)
    assert list(load_inventory(site.folder).doors) == ["front", "back", "door3", "192-0-2-7"]
    assert "# the strike's rating" in (site.folder / "doors.toml").read_text()


@pytest.mark.parametrize(
    "layout",
    [
        'doors.a.host = "pi@a"\n',
        'doors = { a = { host = "pi@a" } }\n',
        '\ufeff[doors.a]\r\nhost = "pi@a"\r\n[defaults.lock]\r\n[doors.a.lock]\r\npin = 6',
    ],
)
def test_adding_a_door_never_spoils_the_file(site, layout):
    (site.folder / "doors.toml").write_bytes(layout.encode())
    known_or_new_door(site, "pi@b")
    assert list(load_inventory(site.folder).doors) == ["a", "b"]


def test_another_publishers_weights_never_go_to_a_door(site, monkeypatch, capsys):
    monkeypatch.setattr(obtain, "from_maker", lambda entry: None)
    monkeypatch.setattr(rollout, "connected", lambda *_: pytest.fail("it went on"))
    assert main(["deploy", "--site", str(site.folder)]) == 2
    assert "only from their maker or from you" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("lock", "line", "is_pulled_open"),
    [
        ('{"pin": 17}', "gpio=17=op,dl,pd", False),
        ('{"pin": 17, "active_high": false}', "gpio=17=op,dh,pu", True),
        ('{"pin": 5, "active_high": false}', "gpio=5=op,dh,pu", False),
        ('{"pin": 5}', "gpio=5=op,dl,pd", True),
    ],
)
def test_the_relay_rests_from_boot_on(lock, line, is_pulled_open):
    outputs = config_with(lock=json.loads(lock))
    assert (boot_lines(outputs)[0], releases_at_power_on(outputs)) == (line, is_pulled_open)


def config_with(**tables):
    return Config.model_validate_json(json.dumps({"door": {"name": "front"}, **tables}))


def test_a_panel_gets_its_uart_or_its_pins_and_no_relay():
    on_header = boot_lines(config_with(panel={"osdp": {"device": "/dev/ttyAMA0"}}))
    assert on_header[0] == "# no relay" and on_header[-2:] == ["[all]", on_door.UART_ON]
    assert on_door.UART_ON not in boot_lines(
        config_with(panel={"osdp": {"device": "/dev/ttyUSB0"}})
    )
    wiegand = boot_lines(config_with(panel={"wiegand": {"d0_pin": 12, "d1_pin": 13}}))
    assert {"gpio=12=op,dl,pd", "gpio=13=op,dl,pd"} < set(wiegand)
    assert not [line for line in wiegand if line.startswith("gpio=17")]
    usual = "console=serial0,115200 console=tty1 root=PARTUUID=1 rootwait\n"
    assert on_door.without_serial_console(usual) == "console=tty1 root=PARTUUID=1 rootwait\n"


def test_only_an_osdp_link_that_is_new_may_be_down_after_a_deploy(tmp_path, monkeypatch):
    panel, reader = '[panel.osdp]\ndevice = "a"\n', '[cards.osdp]\ndevice = "b"\n'
    for name, tables in ("old", panel), ("new", panel + reader):
        (tmp_path / name).mkdir()
        (tmp_path / name / "door.toml").write_text(tables)
    monkeypatch.setattr(on_door, "CURRENT", tmp_path / "old")
    assert on_door._new_links(tmp_path / "new") == {"card_reader"}
    monkeypatch.setattr(on_door, "CURRENT", tmp_path / "none")
    assert on_door._new_links(tmp_path / "old") == {"panel"}


def test_a_ws2812_ring_gets_spi_in_place_of_pins():
    lines = boot_lines(config_with(ring={"ws2812": {"leds": 24}}))
    assert [line for line in lines if line.startswith("gpio")] == ["gpio=17=op,dl,pd"]
    assert "dtparam=spi=on" in lines
    assert lines[-1] == "[all]"


@given(st.text(), st.text(), st.sampled_from(["", f"{BLOCK_BEGIN}\n"]))
def test_config_txt_keeps_all_but_the_block(before, after, broken_block):
    before = broken_block + before
    once = with_block(before, ["gpio=17=op,dl"]) + after
    assert with_block(once, ["gpio=17=op,dl"]) == once
    assert with_block(once, ["gpio=5=op,dh"]) == with_block(before, ["gpio=5=op,dh"]) + after
    assert once.startswith(before)


@pytest.mark.parametrize(
    ("results", "groups", "skipped"),
    [
        ("deployed deployed deployed deployed", [1, 2, 1], 0),
        ("reverted deployed deployed deployed", [1], 3),
        ("unchanged unreachable deployed deployed deployed", [1, 1, 1, 2], 0),
        ("deployed failed deployed deployed", [1, 2], 1),
    ],
)
def test_one_door_proves_a_change_and_a_failure_stops_it(monkeypatch, results, groups, skipped):
    sizes = []

    def in_groups(jobs, _at_once):
        sizes.append(len(jobs))
        return [{"result": job.door} for job in jobs]

    monkeypatch.setattr(rollout, "in_groups", in_groups)
    jobs = [rollout.Job(result, None, None) for result in results.split()]
    reports = list(rollout.one_first(jobs, at_once=2))
    assert (sizes, len(reports)) == (groups, len(jobs))
    assert [report["result"] for report in reports].count("skipped") == skipped


def test_doors_out_of_reach_are_reported(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        target = SshTarget("pi", LOOPBACK, closed.getsockname()[1])
        reports = list(rollout.in_groups([rollout.Job(name, target, print) for name in "ab"], 2))
    assert [(each["door"], each["result"]) for each in reports] == [
        (n, "unreachable") for n in "ab"
    ]
    assert "check that `ssh` reaches" in reports[0]["detail"]
