import pytest

from shadegate.access.roster import Rules
from shadegate.errors import ShadegateError
from shadegate.strict import load_toml


@pytest.mark.parametrize("part", ["a", ' "a.\\"" ', "'.'"])
@pytest.mark.parametrize("line", ["{} = 1", "[{}]", "x = {{ {} = 1 }}"])
def test_a_key_of_very_many_parts_is_refused_unparsed(tmp_path, part, line):
    (path := tmp_path / "rules.toml").write_text("\n" + line.format(".".join([part] * 3000)))
    with pytest.raises(ShadegateError, match="line 2 has over 16 dotted parts"):
        load_toml(path, Rules, "docs")


def test_ordinary_dots_are_left_alone(tmp_path):
    text = f'# {"." * 80}\ngroups."St. Mary" = ["front"]\n'
    (path := tmp_path / "rules.toml").write_text(text)
    assert list(load_toml(path, Rules, "docs").groups) == ["St. Mary"]
