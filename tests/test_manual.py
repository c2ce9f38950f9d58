"""The manual's links lead somewhere, and its commands are ones that the tools accept."""

import argparse
import re
import shlex
from pathlib import Path

import pytest

from shadegate import cli as door_cli
from shadegate_host import cli as host_cli

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "models" / "README.md"])
CODE_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
TOOLS = {"shadegate": door_cli.main, "shadegate-host": host_cli.main}
NEED_TENSORFLOW = ("shadegate-host train", "shadegate-host reproduce")  # slow to import

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@each_page
def test_every_relative_link_and_anchor_resolves(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert not [link for link in links if not resolves(link, page)]


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert not [page for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in readme]


def test_every_page_that_the_code_names_exists():
    sources = ("device/**/*.py", "host_tools/**/*.py", "examples/*.*", "models/*.toml")
    text = "".join(file.read_text() for pattern in sources for file in ROOT.glob(pattern))
    links = set(re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", text))
    assert links and not [link for link in links if not resolves(link, ROOT / "README.md")]


def commands(page):
    for language, block in CODE_BLOCK.findall(page.read_text()):
        if language in ("sh", "console"):
            start = r"^ *(?:\$ |sudo -u shadegate )?"
            for line in re.findall(rf"{start}(shadegate(?:-host)? [^>|\n]*)", block, re.MULTILINE):
                if not line.startswith(NEED_TENSORFLOW):
                    yield shlex.split(line, comments=True)


class ParsedError(BaseException):
    """Stops a command before it does anything."""


@each_page
def test_every_command_is_accepted(page, monkeypatch):
    parse_args = argparse.ArgumentParser.parse_args

    def parse_and_stop(*arguments):
        parse_args(*arguments)
        raise ParsedError

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    for tool, *arguments in commands(page):
        with pytest.raises(ParsedError):
            TOOLS[tool](arguments)
