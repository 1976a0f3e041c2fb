"""Gives --db every file that a shell made of a pattern, as in `-d *.csv`."""

import os
from itertools import takewhile

# The other commands' own arguments are files, or they take a single database.
_COMMANDS = ("ask", "sql", "schema", "run")


def with_expanded_files(args: list[str]) -> list[str]:
    """Put -d before each path that follows that of a -d. The first argument is the command."""
    if args[0] not in _COMMANDS:
        return args
    done, rest = args[:1], args[1:]
    while rest and rest[0] != "--":
        done.append(rest.pop(0))
        if done[-2] in ("-d", "--db") and os.path.lexists(done[-1]):
            for _ in _paths(rest, args[0]):
                # Excel keeps a lock file such as ~$budget.xlsx beside an open workbook.
                if not os.path.basename(path := rest.pop(0)).startswith("~$"):  # noqa: PTH119
                    done += ["-d", path]
    return done + rest


def _paths(rest: list[str], command: str) -> list[str]:
    paths = list(takewhile(lambda word: os.path.lexists(word) and word[0] != "-", rest))
    following = "".join(rest[len(paths) :][:1])
    # A question without quotes may begin with a word that is also a folder's name.
    is_whole = command != "run" and (not following or following[0] == "-" or " " in following)
    is_whole &= any(map(_looks_like_a_path, paths))
    while paths and (
        paths[-1].endswith(".toml") or not (is_whole or _looks_like_a_path(paths[-1]))
    ):
        paths.pop()
    return paths


def _looks_like_a_path(word: str) -> bool:
    return "." in word or "/" in word or os.sep in word
