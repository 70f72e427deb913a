"""The `weir` command, with `--plugin FILE.py` added to it."""

import io
import json
import os
import signal
import sys
import traceback
import types

from . import _native, _plugins
from ._errors import InputError

FLAG = "--plugin"
# How long `weir check` waits for a submission to load, which no run's time limit covers.
SECONDS_TO_LOAD = 30.0


def split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The files of plug-ins, and the arguments that are left for the command."""
    files: list[str] = []
    rest: list[str] = []
    words = iter(arguments)
    for word in words:
        if word == FLAG or word.startswith(f"{FLAG}="):
            file = next(words, "") if word == FLAG else word.removeprefix(f"{FLAG}=")
            if not file or file.startswith("-"):
                raise InputError(f"{FLAG} lacks its file; write, for example, {FLAG} mine.py")
            files.append(file)
        elif word == "--" or (word == "exec" and not rest):
            # What follows belongs to another program.
            rest += [word, *words]
        else:
            rest.append(word)
    return files, rest


def refuse(message: str) -> None:
    print(f"error: {message}", file=sys.stderr, flush=True)
    if "check" in sys.argv and "--json" in sys.argv:
        print(json.dumps({"passed": False, "error": message}), file=sys.__stdout__, flush=True)


def give_up(_: int, frame: types.FrameType | None) -> None:
    where = "".join(traceback.format_stack(frame, limit=1)).rstrip()
    refuse(f"a plug-in had not loaded after {SECONDS_TO_LOAD:g}s, at\n{where}")
    # The plug-in could catch an exception.
    os._exit(2)


def define(files: list[str], is_graded: bool) -> list[_plugins.Definition]:
    if not is_graded:
        return _plugins.define_all(files)
    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, SECONDS_TO_LOAD)
    try:
        return _plugins.define_all(files)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def main() -> int:
    # Python's own handler would act only once the command had returned.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # What a plug-in prints must not end up inside `--json`, nor wait in a buffer.
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stdout = sys.stderr
    try:
        files, arguments = split(sys.argv[1:])
        return _native.main(["weir", *arguments], define(files, arguments[:1] == ["check"]))
    except InputError as error:
        refuse(str(error))
        return 2


if __name__ == "__main__":
    sys.exit(main())
