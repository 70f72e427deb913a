"""`run` and `sweep`."""

import numbers
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from . import _toml
from ._errors import InputError, RunWarning
from ._folder import Folder, StrPath
from ._native import Runner
from ._plugins import Plugin, define_all
from ._progress import Bar, Progress, is_watched
from ._results import Comparison, Result
from ._worker import Event, Work, perform

Scenario = StrPath | Mapping[str, Any]
Target = Literal["sim", "fluid", "xdp", "packet", "dpdk", "bmv2", "cluster"]
# A tuple pairs keys.
Keys = str | tuple[str, ...]
Vary = Mapping[str, Iterable[Any]] | Mapping[tuple[str, ...], Iterable[Any]] | Mapping[Keys, Any]
ProgressOption = bool | Callable[[Progress], object] | None


@dataclass(frozen=True)
class Options:
    target: str
    force: bool
    dilation: float | None
    inventory: StrPath | None
    p4: StrPath | None
    threads: int | None
    jobs: int | None = None

    def __post_init__(self) -> None:
        check_counts(threads=self.threads, jobs=self.jobs)


@dataclass(frozen=True)
class Grid:
    overrides: list[str]
    axes: list[str]
    seeds: int
    metrics: list[str]
    search: tuple[str, str] | None
    summary_only: bool


def run(
    scenario: Scenario,
    *,
    set: Mapping[str, Any] | None = None,
    plugins: Plugin | Iterable[Plugin] = (),
    target: Target = "sim",
    out: StrPath | None = None,
    force: bool = False,
    progress: ProgressOption = None,
    threads: int | None = None,
    dilation: float | None = None,
    inventory: StrPath | None = None,
    p4: StrPath | None = None,
) -> Result:
    """Runs a scenario: a TOML file, or a dict with the same keys.

    `set` overrides keys, as in `{"transport.kind": "dctcp"}`, and `None` removes one. `plugins` are
    subclasses of `Sender`, or files that have some. Without `out`, the files last as long as the
    result. `progress` is a function of a `Progress`, or whether to show a bar; by default a
    terminal and a notebook do. The other options are the flags of `weir run`.

    A run that cannot be trusted gives a `RunWarning`, and a result that is not `valid`.
    """
    runner = Runner(Options(target, force, dilation, inventory, p4, threads), define_all(plugins))
    source = (None, _toml.document(scenario)) if isinstance(scenario, Mapping) else (scenario, "")
    folder, overrides = Folder(out), assignments(set or {})
    _, notes = watch(
        runner, lambda tell: runner.run(source, overrides, folder.path, tell), progress
    )
    result = Result(folder)
    invalid = [f"the run is invalid: {problem}" for problem in result.summary["problems"]]
    warn([*notes, *result.summary["warnings"], *invalid])
    return result


def sweep(
    scenario: Scenario,
    vary: Vary | None = None,
    *,
    search: Mapping[str, Iterable[Any]] | None = None,
    condition: str | None = None,
    summary_only: bool = False,
    seeds: int = 1,
    set: Mapping[str, Any] | None = None,
    metrics: Iterable[str] = (),
    plugins: Plugin | Iterable[Plugin] = (),
    target: Target = "sim",
    out: StrPath | None = None,
    force: bool = False,
    progress: ProgressOption = None,
    jobs: int | None = None,
    threads: int | None = None,
    dilation: float | None = None,
    inventory: StrPath | None = None,
    p4: StrPath | None = None,
) -> Comparison:
    """Runs a scenario with every combination of the values in `vary`, each with so many `seeds`.

    `vary` gives each key its values, as in `{"transport.kind": ["reno", "dctcp"]}`. A tuple of keys
    takes tuples of values. `search` gives one more key its values, in order, and the largest that
    meets a `condition` such as `"deadlines_met>=99%"` is found for each combination.

    `metrics` are the figures that the table and the report show; the DataFrames have all. The same
    call with the same `out` resumes a sweep. The other options are those of `run`, and of
    `weir sweep`.
    """
    options = Options(target, force, dilation, inventory, p4, threads, jobs)
    runner, folder = Runner(options, define_all(plugins)), Folder(out)
    check_counts(seeds=seeds)
    for name, keys in {"vary": vary, "search": search}.items():
        if not isinstance(keys, Mapping | None):
            example = '{"traffic.0.load": [0.2, 0.5]}'
            raise InputError(f"`{name}` is not a dict; write, for example, {example}")
    if (search is None) != (condition is None) or (search is not None and len(search) != 1):
        raise InputError(
            '`search` takes one key and a `condition`, as in search={"traffic.0.flows": '
            'range(1, 101)}, condition="deadlines_met>=99%"'
        )
    overrides, is_moved = set or {}, isinstance(scenario, Mapping)
    searched = [axis(key, values, is_moved) for key, values in (search or {}).items()]
    with tempfile.TemporaryDirectory(prefix="weir-") as scratch:
        if isinstance(scenario, Mapping):
            file: StrPath = Path(scratch, "scenario.toml")
            Path(file).write_text(_toml.document(_toml.anchored("", scenario)), encoding="utf-8")
            overrides = _toml.anchored("", overrides)
        else:
            file = os.fspath(scenario)
        grid = Grid(
            overrides=assignments(overrides),
            axes=[axis(keys, values, is_moved) for keys, values in (vary or {}).items()],
            seeds=seeds,
            metrics=[metrics] if isinstance(metrics, str) else list(metrics),
            search=None if condition is None else (searched[0], condition),
            summary_only=summary_only,
        )
        (table, more), notes = watch(
            runner, lambda tell: runner.sweep(file, grid, folder.path, tell), progress
        )
    warn([*notes, *more])
    return Comparison(folder, table)


def check_counts(**counts: object) -> None:
    for name, count in counts.items():
        if count is not None and (not isinstance(count, numbers.Integral) or int(count) < 1):
            raise InputError(f"{name} is {count!r}, and must be a whole number, 1 or more")


def assignments(overrides: Mapping[str, Any]) -> list[str]:
    if not isinstance(overrides, Mapping):
        raise InputError('`set` is not a dict; write, for example, {"transport.kind": "dctcp"}')
    return [f"{key}={_toml.argument(value)}" for key, value in overrides.items()]


def axis(keys: Keys, values: Iterable[Any], is_moved: bool) -> str:
    """As typed after `--vary`. Paths are made absolute if the scenario `is_moved` to a folder."""

    def argument(key: str, value: object) -> str:
        return _toml.argument(_toml.anchored(key, value) if is_moved else value)

    def paired(row: Iterable[Any]) -> str:
        if not is_list(row) or len(listed := list(row)) != len(keys):
            raise InputError(f"{row!r} does not give each of {keys} a value; write a tuple of them")
        texts = map(argument, keys, listed)
        return "+".join(f'"{one}"' if "+" in one and one[0] not in '"[{' else one for one in texts)

    if not is_list(values) or not (rows := list(values)):
        raise InputError(f"`vary` gives {keys} no list of values; write them as in [0.2, 0.5]")
    if isinstance(keys, str):
        return f"{keys}={','.join(argument(keys, value) for value in rows)}"
    return f"{'+'.join(keys)}={','.join(map(paired, rows))}"


def is_list(values: object) -> bool:
    return isinstance(values, Iterable) and not isinstance(values, str | Mapping)


def watch(runner: Runner, work: Work, progress: ProgressOption) -> tuple[Any, list[str]]:
    """What `work` returns, and its warnings."""
    bar, state, notes = Bar(), Progress(), []
    if progress is None:
        progress = is_watched()
    show = progress if callable(progress) else bar if progress else lambda _: None

    def listen(event: Event) -> None:
        nonlocal state
        match event:
            case ("warning", text):
                notes.append(text)
            case ("progress", now_ns, share):
                state = replace(state, now_ns=now_ns, share=min(share or state.share, 1.0))
            case ("sweep", kept, runs):
                state = Progress(share=kept / runs, runs_done=kept, runs=runs)
            case ("run ended",):
                done = state.runs_done + 1
                state = replace(state, share=done / state.runs, runs_done=done)
        show(state)

    try:
        value = perform(runner, work, listen)
        show(replace(state, share=1.0, runs_done=state.runs))
        return value, notes
    finally:
        bar.clear()


def warn(messages: list[str]) -> None:
    for message in dict.fromkeys(messages):
        warnings.warn(message, RunWarning, stacklevel=3)
