"""The commands in docs/commands.md. argparse's own layout varies with the terminal and Python."""

from __future__ import annotations

import argparse
import re

from benchplan._cli.main import COMMANDS, build_parser

_MARK = "<!-- commands -->\n"


def parsers() -> dict[str, argparse.ArgumentParser]:
    actions = build_parser(list(COMMANDS))._actions
    return next(dict(a.choices) for a in actions if isinstance(a, argparse._SubParsersAction))


def arguments(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    """Returns those that `--help` shows, the positional ones first."""
    shown = [a for a in parser._actions if a.dest != "help" and a.help != argparse.SUPPRESS]
    return sorted(shown, key=lambda action: bool(action.option_strings))


def example(parser: argparse.ArgumentParser) -> str:
    return (parser.epilog or "").partition("\n")[2].strip()


def with_commands(manual: str) -> str:
    """Returns `manual` with a fresh table and examples in place of all that follows the mark."""
    lines = ["| Command | Does | Options |", "|---|---|---|"]
    lines += [_row(name, arguments(parser)) for name, parser in parsers().items()]
    lines += ["", "```sh", *map(example, parsers().values()), "```"]
    return manual.partition(_MARK)[0] + _MARK + "\n".join(lines) + "\n"


def _row(name: str, actions: list[argparse.Action]) -> str:
    needed = [action for action in actions if action.required or not action.option_strings]
    words = [_spelling(a) if _is_required(a) else f"[{_spelling(a)}]" for a in needed]
    options = ", ".join(f"`{_spelling(action)}`" for action in actions if action not in needed)
    cells = [f"`{' '.join([name, *words])}`", COMMANDS[name], options]
    return f"| {' | '.join(map(_cell, cells))} |"


def _is_required(action: argparse.Action) -> bool:
    return action.required and action.nargs not in ("?", "*")


def _spelling(action: argparse.Action) -> str:
    choices = "|".join(map(str, action.choices or ()))
    value = str(action.metavar or choices or action.dest.upper())
    value += " ..." if action.nargs in ("*", "+") else ""
    return " ".join([*action.option_strings[-1:], *[value] * (action.nargs != 0)])


def _cell(text: str) -> str:
    """Markdown's own characters stay text outside code; a bar ends a cell even inside it."""
    parts = text.split("`")
    parts[::2] = [re.sub(r"[*<\\]", r"\\\g<0>", part) for part in parts[::2]]
    return "`".join(parts).replace("|", r"\|")
