from pathlib import Path

import pytest

from shadegate.cli import main
from shadegate.config import Config, load_config
from shadegate.errors import ShadegateError
from shadegate_host.config_reference import reference

ROOT = Path(__file__).parents[2]
DOOR = '[door]\nname = "front"\n'


@pytest.fixture
def load(tmp_path):
    def load_text(text, encoding="utf-8"):
        (file := tmp_path / "door.toml").write_bytes(text.encode(encoding))
        return load_config(file)

    return load_text


def test_a_name_is_enough_and_the_defaults_are_the_safe_ones(load):
    config = load(DOOR)
    assert (config.lock.pin, config.door.clock, config.mqtt) == (17, "ntp", None)
    assert not any([config.commands.unlock, config.commands.trust_broker, config.camera.record_to])


def test_the_example_loads_and_may_be_saved_as_on_windows(load):
    text = (ROOT / "examples" / "door.toml").read_text()
    assert load(text.replace("\n", "\r\n"), "utf-8-sig") == load(text)
    with pytest.raises(ShadegateError, match="save it again as UTF-8"):
        load(text, "utf-16")


def test_paths_start_at_the_files_own_folder(load, tmp_path):
    config = load(DOOR + 'state_folder = "state"\n[camera]\nrecord_to = "bursts"')
    assert config.door.state_folder == tmp_path / "state"
    assert config.camera.record_to == tmp_path / "bursts"


@pytest.mark.parametrize("name", ["", "a/b", "+", "#", "$SYS", "a b", "a\\n", "é", "x" * 65])
def test_a_name_that_would_change_a_topic_is_refused(load, name):
    with pytest.raises(ShadegateError, match=r"door\.name: use 1 to 64 letters"):
        load(f'[door]\nname = "{name}"')


@pytest.mark.parametrize("host", ['"localhost"', '"::1"', '"hub"\nallow_plaintext_to = "hub"'])
def test_plaintext_is_for_loopback_or_a_host_allowed_by_name(load, host):
    assert load(f"{DOOR}[mqtt]\nhost = {host}").mqtt.port_in_use == 1883


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[lock]\npulse_ms = 3000", "lock.pulse_ms: unknown key"),
        ("[lokc]", "lokc: unknown key"),
        ("[lock]\npulse_s = 3000", "lock.pulse_s: .* 30"),
        ("[lock]\npulse_s = nan", "lock.pulse_s"),
        ('[lock]\nactive_high = "false"', "lock.active_high: .*boolean"),
        ("[lock]\npin = 22", "lock.pin and ring.top_left_pin are both GPIO22"),
        ("[inputs]\ntamper = {pin = 17, active_when = 'open'}", "inputs.tamper.pin are both"),
        ("[inputs]\nemergency_release = {pin = 20}", "active_when: Field required"),
        ("entry = ['card']", r"no \[cards\] table"),
        ("journal_events = 1000", "door.journal_events: .*1000000"),
        ("[mqtt]\nhost = 'hub'", "would not be encrypted"),
        ("[mqtt]\nhost = '127.0.0.1.example'", "would not be encrypted"),
        ("[mqtt]\nhost = 'hub'\nallow_plaintext_to = 'old-hub'", "would not be encrypted"),
        ("[mqtt]\nhost = 'localhost'\nprefix = 'a/#'", "mqtt.prefix"),
        ("[mqtt]\nhost = 'localhost'\npassword = 'barley'", "mqtt.password: unknown key"),
        ("[mqtt]\nhost = 'hub'\ntls = {cert_file = 'a'}", "both cert_file and key_file"),
        ("[commands]\ntrust_broker = true", "needs a broker with TLS"),
        ("[commands]\nunlock = true", "needs commands.site_key"),
        ("[commands]\nsite_key = 'barley'", "32 bytes in base64"),
        ("state_folder = ''", "door.state_folder: this is not a path"),
        ("[mqtt]\nhost = 'hub'\ntls = {key_file = ' '}", "tls.key_file: this is not a path"),
        ('model_folder = "a\\u0000"', "door.model_folder: this is not a path"),
        ("model_folder = 7", "door.model_folder: .*path"),
        ("[lock\n", "not valid TOML.*line 3"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("#" * 2**20, "over the limit"),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_is_named_and_its_value_is_not(load, text, message):
    with pytest.raises(ShadegateError, match=message) as raised:
        load(DOOR + text)
    assert "barley" not in str(raised.value)


@pytest.mark.parametrize("command", ["run", "safe-outputs"])
def test_a_missing_file_is_one_message(command, tmp_path, capsys):
    assert main([command, "--config", str(tmp_path / "none.toml")]) == 2
    assert capsys.readouterr().err.count("none.toml cannot be read") == 1


def test_the_manual_has_every_key_as_the_code_describes_it():
    page = (ROOT / "docs" / "configuration.md").read_text()
    assert page == reference() + "\n", "run: make docs"
    schema = Config.model_json_schema()
    keys = {key for table in (schema, *schema["$defs"].values()) for key in table["properties"]}
    assert not {key for key in keys if f"`{key}`" not in page and f"{key}]`" not in page}
