"""Congestion controls in Python."""

import json
import os
import re
import runpy
import shutil
import struct
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

import weir
from support import (
    DELAY_TARGET,
    INCAST,
    PYTHON,
    SHORT,
    SHORT_FLAGS,
    SOLUTION,
    call,
    long_flows,
    star,
)

Dctcp = runpy.run_path(SOLUTION)["Dctcp"]


class Fixed(weir.Sender):
    name = "mine"
    profile = weir.Profile()

    def command(self):
        return weir.Command.window(20_000)

    def on_congestion(self, flow, cause):
        pass


def run(sender, scenario=None, set=None, **options):
    changes = {"transport.kind": sender.name, **(set or {})}
    return weir.run(scenario or long_flows(), plugins=sender, set=changes, **options)


def variant(**members):
    return type("Variant", (Fixed,), members)


def assert_is_the_built_in(sender, name, scenario, changes):
    own = run(sender, scenario, changes).flows
    built_in = weir.run(scenario, set={"transport.kind": name, **changes}).flows
    assert set(own.transport) == {sender.name}
    columns = own.columns.drop("transport")
    assert_frame_equal(own[columns], built_in[columns], check_exact=True)


def test_dctcp_is_the_built_in_one():
    assert_is_the_built_in(Dctcp, "dctcp", INCAST, SHORT | {"transport.gain": 0.25})


SHORT_AMONG_LONG = star(
    {"kind": "flow", "from": "h1..h2", "to": "h0", "bytes": "2MB"},
    {"kind": "flow", "from": "h1..h4", "to": "h0", "bytes": "100KB", "start": "5ms"},
)


def test_routes_priorities_and_inherited_parameters_make_pias():
    class Pias(Dctcp):
        name = "my-pias"
        profile = weir.Profile(like="pias")

        def priority(self, flow):
            return int(flow.offset > self.pias_threshold_1)

        def route(self, flow, route):
            route.traffic_class = self.priority(flow)

    changes = {"transport.pias_levels": 2, "transport.pias_threshold_1": "200KB"}
    assert_is_the_built_in(Pias, "pias", SHORT_AMONG_LONG, changes)


def test_a_stamped_header_makes_pfabric():
    class Pfabric(weir.Sender):
        name = "my-pfabric"
        profile = weir.Profile(like="pfabric")

        def __init__(self, transport, path):
            self.window, self.timeouts = weir.Window(transport, path), 0

        def command(self):
            return weir.Command.PROBE if self.timeouts >= 5 else self.window.command()

        def on_start(self, flow, idle_ns):
            self.window.reset()

        def on_ack(self, flow, ack):
            self.timeouts = 0
            self.window.grow(ack)

        def on_congestion(self, flow, cause):
            self.window.back_off(cause)
            self.timeouts = cause.timeouts or self.timeouts

        def priority(self, flow):
            return max(flow.unacked, 1)

        def stamp(self, flow, purpose, shim):
            yields = self.timeouts >= 5 and self.timeouts % 32 != 0
            struct.pack_into("!I", shim, 4, self.priority(flow) + yields)

    assert_is_the_built_in(Pfabric, "pfabric", SHORT_AMONG_LONG, {})


def test_echoes_bring_the_rate_of_the_switches():
    class Rcp(Fixed):
        profile = weir.Profile(like="rcp")
        rate = None

        def command(self):
            return weir.Command.rate(self.rate) if self.rate else weir.Command.PAUSE

        def stamp(self, flow, purpose, shim):
            struct.pack_into("!II", shim, 4, 1_000_000, flow.rtt_ns)
            return True

        def on_echo(self, flow, shim):
            self.rate = struct.unpack_from("!I", shim, 4)[0] * 1000

    result = run(Rcp, long_flows(warmup="10ms"))
    assert list(result.flows.goodput_bps) == pytest.approx([470e6] * 2, rel=0.05)
    assert result.ports.drops.sum() == 0


@pytest.mark.parametrize(
    ("like", "hooks"),
    [
        ("reno", {"on_sack"}),
        ("line-rate", {"on_feedback", "take_lost"}),
        ("baraat", {"on_task", "request_interval"}),
    ],
)
def test_the_rarer_hooks_are_called(like, hooks):
    heard = set()

    def noting(hook):
        return lambda *arguments: heard.add(hook) or getattr(Fixed, hook)(*arguments)

    sender = variant(profile=weir.Profile(like=like), **{hook: noting(hook) for hook in hooks})
    run(sender, long_flows("10ms"), {"topology.loss": 0.02})
    assert heard == hooks


def test_a_loss_that_was_only_reordering_is_undone():
    class Reno(weir.Sender):
        name = "my-reno"
        profile = weir.Profile(rack=True)
        undone = 0

        def __init__(self, transport, path):
            self.window = weir.Window(transport, path)

        def command(self):
            return self.window.command()

        def on_ack(self, flow, ack):
            self.window.grow(ack)

        def on_congestion(self, flow, cause):
            self.window.back_off(cause)

        def on_undo(self, flow):
            Reno.undone += 1
            self.window.undo()

    changes = {"transport.rack": True, "topology.reorder": 0.02, "topology.reorder_delay": "500us"}
    assert_is_the_built_in(Reno, "reno", long_flows(), changes)
    assert Reno.undone > 0


# Two hosts, and between them Linux as a router that passes packets of up to 1,400 B.
NARROW_PATH = """
for side in 0 1; do
    ip link add host$side type veth peer name router$side
    ip link set host$side up
    ip link set router$side up
    ip address add 10.9.$side.1/24 dev router$side
    echo 1 >/proc/sys/net/ipv4/conf/router$side/forwarding
done
ip link set router1 mtu 1400
"$@" host --port packet:host1 --address 10.9.1.2/24 --gateway 10.9.1.1 serve 9 &
"$@" host --port packet:host0 --address 10.9.0.2/24 --gateway 10.9.0.1 \\
    --plugin mine.py --transport mine send 10.9.1.2:9 --bytes 100KB
"""


@pytest.mark.skipif(not (shutil.which("ip") or os.getenv("CI")), reason="iproute2 is not installed")
@pytest.mark.parametrize("stays", [True, False])
def test_a_sender_hears_of_a_narrow_path_and_stays_or_is_replaced(stays):
    Path("mine.py").write_text(
        "import weir\n"
        "class Mine(weir.Sender):\n"
        "    name = 'mine'\n"
        "    def __init__(self, transport, path): print('hook: new', path.mss)\n"
        "    def command(self): return weir.Command.window(10000)\n"
        "    def on_congestion(self, flow, cause): pass\n"
        "    def on_path_change(self, path):\n"
        "        print('hook: changed', path.mss)\n"
        f"        return {stays}\n"
    )
    # The server ends with the namespace of processes.
    apart = "unshare --map-root-user --net --pid --fork --kill-child".split()
    told = call(*apart, "sh", "-ec", NARROW_PATH, "sh", *PYTHON).stderr
    heard = re.findall("hook: (.*)", told)
    assert heard[-3 + stays :] == ["new 1448", "changed 1348", "new 1348"][: 3 - stays]


def test_timers_fire_on_time_and_parameters_have_their_types():
    seen, fired = [], []

    class Ticks(Fixed):
        period = weir.Parameter("1ms", ("1us", "1s"))
        pace = weir.Parameter("1Mbps", ("1Mbps", "1Gbps"))
        most = weir.Parameter("10KB", ("1B", "1MB"))
        weight = weir.Parameter(0.5, (0, 1))
        repeats = weir.Parameter(2, (1, 9))
        eager = weir.Parameter(False)
        unset = weir.Parameter(None, (0, 1))

        def __init__(self, transport, path):
            seen.append((self.most, self.weight, self.repeats, self.eager, self.unset))
            self.due = None

        def command(self):
            return weir.Command.paced(self.most, self.pace)

        def on_start(self, flow, idle_ns):
            self.due = self.period

        def timer(self):
            return self.due

        def on_timer(self, flow):
            fired.append(flow.now_ns)
            self.due += self.period

    keys = {"period": "7ms", "pace": "100Mbps", "weight": "25%", "eager": True}
    result = run(Ticks, set={f"transport.{key}": value for key, value in keys.items()})
    assert set(seen) == {(10_000, 0.25, 2, True, None)}
    assert fired == [ms * 1_000_000 for ms in (7, 7, 14, 14, 21, 21, 28, 28)]
    assert list(result.flows.goodput_bps) == pytest.approx([100e6 * 1448 / 1538] * 2, rel=0.02)
    with pytest.raises(weir.InputError, match="repeats"):
        run(Ticks, set={"transport.repeats": 10})


def test_the_command_lists_and_sweeps_a_plugin_and_will_not_resume_after_an_edit():
    file = Path("mine.py")
    file.write_text(DELAY_TARGET.read_text())
    assert 'transport.target_delay = "50us"' in call(*PYTHON, "--plugin", file, "list").stdout
    Path("long.toml").write_text(weir._toml.document(long_flows(transport="delay-target")))
    sweep = [*PYTHON, "sweep", "long.toml", "--plugin", file, "--out", "out", "--jobs", 2]
    sweep += ["--vary", "transport.target_delay=50us,500us"]
    call(*sweep)
    low, high = weir.load("out").runs.queue_mean_pkts
    assert 4 * low < high
    assert "Resuming" in call(*sweep).stderr
    file.write_text(DELAY_TARGET.read_text().replace("grow(ack)", "grow(ack, 2)"))
    assert "--force" in call(*sweep, status=2).stderr


def test_a_sweep_will_not_resume_with_another_class_of_the_same_name():
    def sweep(command):
        scenario = long_flows("1ms", transport="mine")
        return weir.sweep(scenario, plugins=variant(command=command), out="out")

    sweep(lambda self: weir.Command.window(10_000))
    sweep(lambda self: weir.Command.window(10_000))
    with pytest.raises(weir.InputError, match="--force"):
        sweep(lambda self: weir.Command.window(20_000))


def divides_by_zero_after_5ms(self, flow, ack):
    return 1 / (flow.now_ns < 5_000_000)


@pytest.mark.parametrize("options", [{}, {"threads": 2}, {"target": "packet", "dilation": 50}])
def test_an_exception_stops_the_run_with_its_traceback_and_time(options):
    with pytest.raises(weir.PluginError) as caught:
        run(variant(on_ack=divides_by_zero_after_5ms), long_flows("1000s"), out="out", **options)
    assert "`on_ack` of the plug-in `mine` failed, at " in str(caught.value)
    assert "1 / (flow.now_ns < 5_000_000)" in str(caught.value)
    assert caught.value.time_ns >= 5_000_000
    if "target" not in options:
        assert caught.value.time_ns < 5_100_000
        assert isinstance(caught.value.original, ZeroDivisionError)
    assert not list(Path().iterdir())


def spins(self, *_):
    while True:
        try:
            sum(range(100))
        except Exception:
            pass


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"__init__": lambda self, transport, path: {}["gain"]}, "(?s)`__init__`.* at .*KeyError"),
        ({"__init__": lambda self: None}, "takes 1 positional argument but 3"),
        ({"command": lambda self: 10}, "(?s)`command`.*returned 10; return a weir.Command"),
        ({"command": lambda self: weir.Command.window(float("nan"))}, "the window is NaN"),
        ({"timer": lambda self: -1}, "the time is -1"),
        ({"route": lambda self, flow, route: setattr(route, "entropy", -1)}, "`route`"),
        ({"on_ack": lambda self, flow, ack: exit()}, "SystemExit"),
        ({"on_ack": spins, "patience": 0.3}, "(?s)had not returned after 0.3s.*in spins"),
        ({"on_akc": spins}, "did you mean `on_ack`"),
        ({"name": "dctcp"}, "taken"),
        ({"name": "My Own"}, "lower-case"),
        ({"gain": weir.Parameter(0.5, (0, 1))}, "a key of \\[transport\\] already"),
        ({"wait": weir.Parameter("1ms", (0, 1))}, "`wait`.*of one kind"),
        ({"profile": weir.Profile(like="dctpc")}, "dctcp"),
        ({"profile": weir.Profile(ecn=True)}, "is refused"),
    ],
)
def test_a_mistake_in_a_sender_is_explained(members, message):
    with pytest.raises(weir.InputError, match=message):
        run(variant(**members))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "cannot read the plug-in mine.py"),
        ("", "has no sender"),
        ("import weir\nclass A(weir.Sender)\n", 'File "mine.py", line 2'),
        ("import weir\nclass A(weir.Sender): name = 'a'", "lacks `command` and `on_congestion`"),
    ],
)
def test_the_command_explains_a_bad_file(source, message):
    if source is not None:
        Path("mine.py").write_text(source)
    assert message in call(*PYTHON, "list", "--plugin", "mine.py", status=2).stderr


def test_a_file_saved_on_windows_gives_the_same_run():
    Path("mine.py").write_text(DELAY_TARGET.read_text(), encoding="utf-8-sig", newline="\r\n")
    words = [*PYTHON, "run", INCAST, *SHORT_FLAGS, "--set", "transport=delay-target", "--json"]
    one, other = (call(*words, "--plugin", file).stdout for file in ("mine.py", DELAY_TARGET))
    assert json.loads(one)["completion"] == json.loads(other)["completion"]


def test_a_sender_moves_real_packets():
    flows = {"kind": "flow", "from": "h1..h2", "to": "h0", "bytes": "500KB"}
    result = run(Dctcp, star(flows), target="packet", dilation=50)
    assert result.summary["target"] == "packet"
    assert list(result.flows.status) == ["completed"] * 2
    assert result.summary["ecn"]["echoes"] > 0
