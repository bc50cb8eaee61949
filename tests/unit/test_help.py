"""`tagrig --help`, and each command's."""

import re
import shlex

import click
import pytest
from click.testing import CliRunner

from rig import options
from rig.cli import main

COMMANDS = main.list_commands(click.Context(main))


def help_of(*words):
    result = CliRunner().invoke(main, [*words, "--help"], catch_exceptions=False)
    assert result.exit_code == 0
    return result.output


def test_every_command_is_listed_with_a_whole_sentence():
    text = help_of()
    for name in COMMANDS:
        assert re.search(rf"^  {name} +[A-Z].*(\n {{5,}}.*)*(?<!\.)\.$", text, re.M), name


@pytest.mark.parametrize("name", COMMANDS)
def test_each_option_is_listed_once_and_the_example_parses(name):
    text, command = help_of(name), main.get_command(click.Context(main), name)
    listed = re.findall(r"^  (?:-\w, )?(--?[\w-]+)", text, re.M)
    declared = [each.opts[-1] for each in command.params if isinstance(each, click.Option)]
    assert sorted(listed) == sorted([*declared, "--help"])
    _, own_name, *words = shlex.split(text.splitlines()[-1])
    assert command.make_context(own_name, words).command.name == own_name == name


def test_each_shared_option_has_a_group():
    assert [each.name for each in options.ALL if not options.group_of(each.name, True)] == []
