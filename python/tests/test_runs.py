"""`run`, `sweep` and `load`."""

import gc
import html
import json
import os
import pickle
import signal
import subprocess
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
import tomllib
from pandas.api.types import is_numeric_dtype
from pandas.testing import assert_frame_equal

import weir
from support import EXAMPLES, INCAST, PYTHON, RUST, SHORT, SHORT_FLAGS, call, long_flows, star

TEXT = {"name", "user", "port", "src", "dst", "machine", "status", "transport", "class"}
TEXT |= {"locality", "fate", "stage"}


def assert_figures_are_numbers(frame):
    assert len(frame) > 0
    assert {name for name, column in frame.items() if not is_numeric_dtype(column)} <= TEXT


def test_a_dict_a_file_and_the_command_agree():
    table = call(*RUST, "run", INCAST, *SHORT_FLAGS, "--out", "command").stdout
    stored = weir.load("command")
    assert table.startswith(repr(stored))
    for scenario in (INCAST, tomllib.loads(INCAST.read_text())):
        result = weir.run(scenario, set=SHORT)
        assert result.valid
        assert result.summary["goodput_bps"] == stored.summary["goodput_bps"]
        assert_frame_equal(result.flows, stored.flows, check_exact=True)


def test_values_are_written_as_scenarios_take_them():
    changes = {
        "seed": np.int64(7),
        "duration": timedelta(milliseconds=2),
        "switch.buffer": None,
        "transport": {"kind": "reno", "ecn": np.True_, "gain": 1e-4},
        "traffic.0.from": np.array(["h1", "h3"]),
    }
    result = weir.run(long_flows(switch={"buffer": "7pkt"}), set=changes)
    scenario = tomllib.loads((result.folder / "scenario.toml").read_text())
    assert (scenario["seed"], scenario["duration"]) == (7, "2ms")
    assert scenario["switch"]["buffer"] != "7pkt"
    assert (scenario["transport"]["ecn"], scenario["transport"]["gain"]) == (True, 1e-4)
    assert list(result.flows.src) == ["h1", "h3"]


def test_the_figures_of_flows_ports_and_series_are_numbers():
    result = weir.run(INCAST, set=SHORT)
    for name in "flows rounds ports port_series flow_series queue_lengths queue_delays".split():
        assert_figures_are_numbers(getattr(result, name))
    ports = result.ports.set_index("name")
    assert ports.drops_by_cause_queue_full["s0:h0"] == result.summary["drops"]["queue_full"] > 0
    assert ports.queue_delay_ns_p99.idxmax() == "s0:h0"
    assert result.flows.measured.all()
    with pytest.raises(weir.InputError, match="has no jobs.csv"):
        _ = result.jobs


def test_coflows_jobs_and_tasks_keep_names_as_they_were_given():
    assert_figures_are_numbers(weir.run(EXAMPLES / "two-coflows.toml", target="fluid").coflows)
    users = ["007", "1e5", "=1+1"]
    rows = "".join(f"0,2,1000000,{user}\n" for user in users)
    Path("jobs.csv").write_text("arrival_ns,tasks,task_ns,user\n" + rows)
    result = weir.run(star({"kind": "jobs", "file": Path("jobs.csv")}))
    assert list(result.jobs.user) == users
    assert_figures_are_numbers(result.jobs)
    assert_figures_are_numbers(result.tasks)
    assert len(result.tasks) == 6


@pytest.mark.parametrize(
    ("file", "key", "value"),
    [(INCAST, "transport.kind", "dctpc"), (INCAST, "switch.bufer", 3), ("absent.toml", "seed", 1)],
)
def test_an_error_has_the_message_of_the_command(file, key, value):
    arguments = ["run", file, "--set", f"{key}={value}"]
    message = call(*RUST, *arguments, status=2).stderr
    assert call(*PYTHON, *arguments, status=2).stderr == message
    with pytest.raises(weir.InputError) as caught:
        weir.run(file, set={key: value})
    assert f"error: {caught.value}\n" == message


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: weir.run(long_flows(switch={"buffer": "lots"})), 'buffer = "lots"'),
        (lambda: weir.run(long_flows(seed=object())), "cannot hold"),
        (lambda: weir.run(INCAST, target="moon"), "not a target"),
        (lambda: weir.run(INCAST, threads=0), "1 or more"),
        (lambda: weir.run(INCAST, set=["seed=1"]), "not a dict"),
        (lambda: weir.sweep(INCAST, {"transport.kind": "reno"}), "no list"),
        (lambda: weir.sweep(INCAST, ["transport.kind=reno,dctcp"]), "`vary` is not a dict"),
        (lambda: weir.sweep(INCAST, seeds=[1, 2]), "a whole number"),
        (lambda: weir.sweep(INCAST, metrics=["godput_bps"]), "goodput_bps"),
        (lambda: weir.load("absent"), "no folder"),
        (lambda: weir.load("."), "neither"),
    ],
)
def test_bad_input_is_explained(attempt, message):
    with pytest.raises(weir.InputError, match=message):
        attempt()


def test_files_last_as_long_as_their_result_or_are_kept():
    result = weir.run(INCAST, set=SHORT)
    result.save("kept")
    folder, report = result.folder, result.report
    del result
    gc.collect()
    _, page = (folder / "report.html").read_text().split("<head>", 1)
    assert html.escape(page) in report._repr_html_()
    del report
    gc.collect()
    assert not folder.exists()

    kept = weir.load("kept")
    with pytest.raises(weir.InputError, match="--force"):
        weir.run(INCAST, set=SHORT, out="kept")
    weir.run(long_flows("1ms"), out="kept", force=True)
    with pytest.raises(weir.InputError, match="has replaced"):
        _ = kept.flows
    Path("kept/flows.csv").write_text("id\n")
    with pytest.raises(weir.InputError, match="flows.csv"):
        weir.load("kept")


def test_a_pickled_result_outlasts_the_files_of_the_original():
    sweep = weir.sweep(long_flows("1ms"), {"transport.kind": ["reno", "dctcp"]})
    folder, flows = sweep.folder, sweep.result(1).flows
    pickled = pickle.dumps([sweep, sweep.result(1)])
    del sweep
    gc.collect()
    assert not folder.exists()
    sweep, result = pickle.loads(pickled)
    assert_frame_equal(result.flows, flows)
    assert_frame_equal(sweep.result(1).flows, flows)
    assert sweep.report.path.exists()


def test_a_part_of_a_lab_has_the_labs_report():
    call(*RUST, "lab", "incast", "--part", "rounds", "--out", "lab")
    assert "Two rounds, close up" in weir.load("lab/rounds").report._repr_html_()


def test_a_sweep_is_that_of_the_command_with_keys_as_numbers():
    flags = "--vary transport.kind=reno,dctcp --vary switch.buffer=50pkt,100pkt --seeds 2".split()
    call(*RUST, "sweep", INCAST, "--set", "traffic.0.rounds=1", *flags, "--out", "command")
    vary = {"transport.kind": ["reno", "dctcp"], "switch.buffer": ["50pkt", "100pkt"]}
    heard = []
    sweep = weir.sweep(INCAST, vary, seeds=2, set={"traffic.0.rounds": 1}, progress=heard.append)
    assert_frame_equal(sweep.cells, weir.load("command").cells)
    assert sweep.valid and sweep.keys == list(vary)
    assert list(sweep.runs["switch.buffer_pkts"]) == [50, 50, 100, 100] * 2
    assert {progress.runs_done for progress in heard} == set(range(9))
    last = sweep.result(sweep.runs.run.iloc[-1])
    assert last.summary["goodput_bps"] == pytest.approx(sweep.runs.goodput_bps.iloc[-1])
    assert last.report.path.exists()


def test_varied_flags_are_booleans_and_ranges_of_hosts_are_counted():
    vary = {"transport.ecn": [False, True], "traffic.0.from": ["h1..h2", "h2..h4"]}
    runs = weir.sweep(long_flows("1ms", transport={"kind": "reno"}), vary).runs
    assert list(runs["traffic.0.from_hosts"]) == [2, 3, 2, 3]
    assert list(runs[runs["transport.ecn"]].index) == [2, 3]


def test_a_dict_in_a_sweep_finds_files_from_the_working_directory():
    Path("flows.csv").write_text("src,dst,bytes,start_ns\nh1,h0,1000,0\n")
    vary = {"topology.rate": ["1Gbps", "10G"], "transport.gain": np.arange(0.1, 0.35, 0.1)}
    runs = weir.sweep(star({"kind": "flows", "file": "flows.csv"}), vary).runs
    assert list(runs["topology.rate_bps"]) == [10**9] * 3 + [10**10] * 3
    assert list(runs["transport.gain"]) == [0.1, 0.2, 0.3] * 2
    assert runs.fct_mean_ns.notna().all()


def test_the_warnings_of_a_run_are_warnings():
    late = {"kind": "flow", "from": "h1", "to": "h0", "bytes": "10MB", "deadline": "1s"}
    with pytest.warns(weir.RunWarning):
        weir.run(star(late, duration="1ms"))


@pytest.mark.parametrize("target", ["sim", "packet"])
def test_ctrl_c_stops_a_run_and_keeps_what_it_has(target):
    heard = []

    def interrupt_once(progress):
        heard.append(progress)
        if len(heard) == 1:
            os.kill(os.getpid(), signal.SIGINT)

    live = {} if target == "sim" else {"target": "packet", "dilation": 100}
    with pytest.raises(KeyboardInterrupt):
        weir.run(long_flows("1000s"), out="cut", progress=interrupt_once, **live)
    assert 0 <= heard[0].share < 1
    assert "interrupted" in " ".join(weir.load("cut").summary["problems"])


def test_ctrl_c_stops_the_command():
    Path("says.py").write_text(
        "import weir\n"
        "class Says(weir.Sender):\n"
        "    name = 'says'\n"
        "    def command(self): return weir.Command.window(10000)\n"
        "    def on_congestion(self, flow, cause): pass\n"
        "    def on_start(self, flow, idle): print('started')\n"
    )
    run = ["run", EXAMPLES / "long-flows.toml", "--set", "duration=1000s", "--json"]
    words = [*PYTHON, *run, "--plugin=says.py", "--set", "transport.kind=says"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stderr.readline() == b"started\n"
        process.send_signal(signal.SIGINT)
        summary = json.load(process.stdout)
    assert process.returncode == 3 and not summary["valid"]
