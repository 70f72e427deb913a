"""The assignment "Write DCTCP in Python", as a student and a teacher use it."""

import json
import sys
from pathlib import Path

import pytest

import weir
from support import ASSIGNMENT, PYTHON, RUST, SOLUTION, call


def check(submission, *flags, status, lab=ASSIGNMENT):
    words = [*PYTHON, "check", lab, "--plugin", submission, "--json", *flags]
    return json.loads(call(*words, status=status, timeout=600).stdout)


def failed(grade):
    return [one for one in grade["checks"] if not one["passed"]]


def edited(old, new):
    source = SOLUTION.read_text()
    assert old in source
    Path("dctcp.py").write_text(source.replace(old, new, 1))
    return "dctcp.py"


@pytest.fixture
def copy():
    call(*RUST, "lab", ASSIGNMENT, "--write", "--out", "copy")
    return Path("copy")


def test_the_solution_passes_with_other_seeds_too():
    for seed in (1, 11):
        grade = check(SOLUTION, "--set", f"seed={seed}", status=0)
        assert (grade["points"], grade["max_points"]) == (15, 15)


@pytest.mark.parametrize("scenario", ["two-flows", "ten-flows", "late-flow", "no-marks"])
def test_the_solution_is_within_2_percent_of_the_built_in(scenario):
    file = ASSIGNMENT / f"{scenario}.toml"
    own = weir.sweep(file, plugins=SOLUTION, seeds=3).runs
    built_in = weir.sweep(file, seeds=3, set={"transport.kind": "dctcp"}).runs
    for figure in ["goodput_bps", "queue_mean_pkts", "marks", "drops", "jain_index"]:
        assert list(own[figure]) == pytest.approx(list(built_in[figure]), rel=0.02)


def test_the_skeleton_fails_with_a_hint_in_a_students_copy(copy):
    assert not (copy / "answers").exists()
    printed = call(*PYTHON, "check", ".", "--plugin", "dctcp.py", cwd=copy, status=4).stdout
    assert "FAIL  0/2  two-flows (my-dctcp): goodput_bps at least 9.30Gbps; found " in printed
    assert "cuts are too deep" in printed and " of 10 points" in printed
    assert "add --plugin dctcp.py" in call(*RUST, "check", copy, status=2).stderr


@pytest.mark.parametrize(
    ("old", "new", "part"),
    [
        ("self.alpha / 2", "self.alpha", "two-flows"),
        ("transport.gain", "1", "two-flows"),
        ("            self.acked = self.marked = 0\n", "", "late-flow"),
        ("self.alpha / 2", "0.1", "ten-flows"),
        ("self.alpha = 1.0", "self.alpha = 0.0", "start"),
        ("if cause.is_mark", "if True", "no-marks"),
    ],
)
def test_a_common_mistake_gets_a_hint(copy, old, new, part):
    grade = check(edited(old, new), "--part", part, lab=copy, status=4)
    assert all(one["hint"] for one in failed(grade))


def test_a_submission_that_raises_loses_only_the_parts_where_it_does():
    submission = edited("self.window.cut(1 - self.alpha / 2)", "1 / 0")
    grade = check(submission, "--part", "ten-flows,no-marks", status=4)
    assert {one["part"] for one in failed(grade)} == {"ten-flows"} and grade["points"] == 3
    message = failed(grade)[0]["message"]
    assert "`on_congestion` of the plug-in `my-dctcp` failed, at " in message
    assert "in on_congestion\n    1 / 0" in message


def test_a_submission_that_never_returns_fails_at_its_line():
    submission = edited("self.window.grow(ack)", "while True: pass")
    grade = check(submission, "--part", "no-marks", status=4)
    message = grade["checks"][0]["message"]
    assert "`on_ack` of the plug-in `my-dctcp` had not returned after 5s, at " in message
    assert "in on_ack\n    while True: pass" in message and grade["points"] == 0


@pytest.mark.parametrize(
    ("line", "target"),
    [
        ("__import__('time').sleep(1e6)", "sim"),
        ("__import__('time').sleep(1e6)", "packet"),
        # This never lets go of the interpreter.
        ("sum(range(10**18))", "sim"),
    ],
)
def test_a_submission_that_cannot_be_interrupted_fails_at_the_time_limit(line, target):
    submission = edited("self.window.grow(ack)", line)
    flags = ["--part", "no-marks", "--time-limit", "1s", "--target", target]
    grade = check(submission, *flags, status=4)
    assert "passed its time limit of 1.00s" in grade["checks"][0]["message"]
    assert grade["points"] == 0


def test_a_submission_that_never_loads_is_given_up():
    Path("dctcp.py").write_text("while True: pass\n")
    impatient = "import weir.__main__ as weir; weir.SECONDS_TO_LOAD = 0.5; weir.main()"
    flags = ["check", ASSIGNMENT, "--plugin", "dctcp.py"]
    assert "had not loaded after" in call(sys.executable, "-c", impatient, *flags, status=2).stderr


def test_a_submission_that_does_not_load_still_gives_json():
    grade = check(edited("import weir", "import weir weir"), status=2)
    assert not grade["passed"] and "SyntaxError" in grade["error"]


def test_a_lab_that_would_not_run_the_submission_is_refused(copy):
    lab = (copy / "lab.toml").read_text()
    (copy / "lab.toml").write_text(lab.replace("my-dctcp", "reno"))
    assert "no part runs" in check(SOLUTION, lab=copy, status=2)["error"]
