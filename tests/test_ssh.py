import json
import os
import shutil
import subprocess
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from far_side import sshd
from helpers import by_name, energy_of, wait_until, warned, write
from launching import attempts, command, meanwhile, measure, over_ssh, statuses, study
from servers import free_port
from wattathlon.cli.doctor import check_and_tell
from wattathlon.errors import InputError
from wattathlon.launch.shell import Shell, far_word
from wattathlon.launch.tickets import tickets_in
from wattathlon.pipeline.request import Request, Work
from wattathlon.record.format import find_recordings, read_header, read_launch
from wattathlon.site import slurm
from wattathlon.site.client import Window
from wattathlon.study.document import Document
from wattathlon.study.launching import Ssh
from wattathlon.study.platforms import load_platform
from wattathlon.study.spec import Telemetry
from wattathlon.workloads.command import Command

AWKWARD = """it's a "b" $(touch pwned) `touch pwned` ; \\ ! * é"""
SHIFT_S = 2.0


@pytest.fixture(scope="module")
def alpha(tmp_path_factory):
    with sshd(tmp_path_factory.mktemp("alpha"), host_name="alpha") as server:
        yield server


@pytest.fixture(scope="module")
def beta(tmp_path_factory):
    with sshd(tmp_path_factory.mktemp("beta"), host_name="beta", clock_shift_s=SHIFT_S) as server:
        yield server


def recordings(folder):
    return find_recordings(folder / "results" / "raw")


def left_on(server):
    return [path.name for path in (server.home / ".wattathlon").iterdir() if path.name != "cache"]


def test_a_bare_python_38_measures_with_shipped_code_and_text_stays_text(tmp_path, alpha, python38, nvml):
    write(
        tmp_path / "my scripts" / "work.py",
        """
        import importlib.util, json, os, sys, time
        import wattathlon
        with wattathlon.phase("train", samples=8):
            time.sleep(0.3)
        others = [name for name in ("snakemake", "xarray", "pydantic") if importlib.util.find_spec(name)]
        print(json.dumps([sys.argv[1], os.environ["SET_UP"], os.environ["WRAPPED"], sys.version_info[:2], others]))
    """,
    )
    platform = over_ssh(
        alpha,
        name=AWKWARD,
        device="auto",
        python=python38,
        folder=f"~/{AWKWARD}",
        send="my scripts",
        setup=["echo a banner", "export SET_UP=hunter2", f"export LD_LIBRARY_PATH={nvml['LD_LIBRARY_PATH']}"],
        wrapper=["env", f"WRAPPED={AWKWARD} in {{folder}}"],
    )
    study(
        tmp_path, {AWKWARD: command([python38, "my scripts/work.py", "{text}"], grid={"text": AWKWARD})}, far=platform
    )
    assert measure(tmp_path) == []
    [recording] = recordings(tmp_path)
    printed = json.loads((recording / "output.log").read_text())
    assert printed == [AWKWARD, "hunter2", f"{AWKWARD} in {alpha.home / AWKWARD}", [3, 8], []]
    assert not list(alpha.home.rglob("pwned"))
    summary = energy_of(recording)
    assert by_name(summary["phases"])["train"]["energy_j"] > 0
    assert "accelerator" in {meter["subsystem"] for meter in summary["meters"]}
    assert "a banner" in (recording / "launch.log").read_text()
    assert "hunter2" not in (recording / "recording.json").read_text()
    header = read_header(recording)
    assert header["host"] == "alpha"
    before, after = read_launch(recording, header).clocks
    assert all(abs(one["offset_ns"]) <= one["uncertainty_ns"] + 10**6 for one in (before, after))
    assert not list((alpha.home / AWKWARD).iterdir())
    assert not tickets_in(tmp_path / "results" / "raw")


RANKS = """
    import os, subprocess, sys, time
    from wattathlon import phase

    def draw(watts):
        for host, each in zip(("alpha", "beta"), watts):
            with open(f"{sys.argv[1]}/new", "w") as file:
                print(each, file=file)
            os.replace(f"{sys.argv[1]}/new", f"{sys.argv[1]}/{host}")

    if "RANK" not in os.environ:
        first = 4 * int(os.environ["WATTATHLON_NODE_RANK"])
        own = [{**os.environ, "RANK": str(first + n)} for n in range(4)]
        ranks = [subprocess.Popen([sys.executable, *sys.argv], env=env) for env in own]
        sys.exit(any([rank.wait() for rank in ranks]))
    if os.environ["RANK"] == "0":
        draw((1000, 1200))
        time.sleep(0.7)
    with phase("train"):
        time.sleep(1)
    if os.environ["RANK"] == "0":
        time.sleep(0.7)
        draw((100, 100))
"""


@pytest.mark.parametrize("order", [1, -1], ids=["the other's clock is shifted", "the first's clock is shifted"])
def test_f12_f20_two_hosts_count_once_each_on_one_clock(tmp_path, alpha, beta, python38, order):
    write(tmp_path / "ranks.py", RANKS)
    for host in ("alpha", "beta"):
        write(tmp_path / host, "100")
    reading = {"source": "command", "command": ["cat", f"{tmp_path}/{{host}}"], "unit": "W", "rate_hz": 10}
    meters = {"bmc": {**reading, "each_host": True, "subsystem": "node"}, "cpu-model": {"parent": "bmc"}}
    platform = over_ssh(*[alpha, beta][::order], python=python38, send="ranks.py", meters=meters)
    study(tmp_path, {"train": command([python38, "ranks.py", str(tmp_path)], each_node=True)}, pair=platform)
    assert measure(tmp_path) == []
    [recording] = recordings(tmp_path)
    summary = energy_of(recording)
    train, meters = by_name(summary["phases"])["train"], by_name(summary["meters"])
    assert train["duration_s"] == approx(1, abs=0.5)
    assert train["mean_w"] == approx(2200)
    assert {name: one["parent"] for name, one in meters.items()} == {
        **{f"{host}/bmc": None for host in ("alpha", "beta")},
        **{f"{host}/cpu-model": f"{host}/bmc" for host in ("alpha", "beta")},
    }
    assert meters[f"{['alpha', 'beta'][::order][1]}/bmc"]["clock_offset_s"] == approx(order * SHIFT_S, abs=0.05)
    assert warned(summary, "workflow's host") == (order < 0)
    launch = read_launch(recording, read_header(recording))
    measured_ns = [one["at_ns"] for one in launch.clocks if one["node"] == 1]
    assert max(measured_ns) - min(measured_ns) > 2e9
    assert len(list(recording.rglob("phases/*.jsonl"))) == 8
    shutil.rmtree(recording / "hosts")
    assert energy_of(recording)["energy_j"] is None


def test_a_support_host_is_metered_and_one_node_is_used_where_one_is_asked_for(tmp_path, alpha, beta, python38):
    meters = {"pdu": {"source": "command", "command": "echo 500 W"}}
    platform = over_ssh(alpha, support=[beta], python=python38, meters=meters)
    study(tmp_path, {"where": command(["sh", "-c", f"uname -n >>{tmp_path}/hosts"], each_node=True)}, far=platform)
    assert measure(tmp_path) == []
    assert (tmp_path / "hosts").read_text() == "alpha\n"
    summary = energy_of(*recordings(tmp_path))
    assert set(by_name(summary["meters"])) == {"pdu", "beta/cpu-model"}
    assert by_name(summary["meters"])["pdu"]["mean_w"] == approx(500)


def test_a_failure_on_one_node_ends_the_run_on_all(tmp_path, alpha, beta, python38):
    script = 'if [ "$WATTATHLON_NODE_RANK" = {failing} ]; then echo no luck; exit 3; fi; [ {failing} = 9 ] || sleep 500'
    benchmarks = {"mine": command(["sh", "-c", script], each_node=True, grid={"failing": [0, 1, 9]})}
    study(
        tmp_path,
        benchmarks | {"wide": {"workload": "idle", "grid": {"nodes": 3}}},
        pair=over_ssh(alpha, beta, python=python38),
    )
    assert measure(tmp_path) == []
    assert {one.run.parameters.get("failing"): (one.status, one.reason) for one in attempts(tmp_path)} == {
        0: ("failed", "the command exited with status 3: no luck"),
        1: ("failed", "node 1: the command exited with status 3: no luck"),
        9: ("complete", ""),
        None: ("unsupported", "it needs 3 nodes, and the platform has 2"),
    }
    wait_until(lambda: not alpha.strays() and not beta.strays())


@pytest.mark.parametrize("dropped", [0, 1])
def test_a_cut_connection_loses_no_run_and_repeats_none(tmp_path, alpha, beta, python38, dropped):
    count, hold = tmp_path / "count", write(tmp_path / "hold", "")
    script = f'echo {{n}} >>{count}; if [ -e {hold} ] && [ "$(wc -l <{count})" = 2 ]; then sleep 500; fi'
    study(
        tmp_path,
        {"mine": command(["sh", "-c", script], grid={"n": [1, 2, 3]})},
        far=over_ssh(alpha, beta, python=python38),
    )

    def cut():
        wait_until(lambda: count.exists() and len(count.read_text().split()) == 2)
        (alpha, beta)[dropped].cut()

    meanwhile(cut)
    [problem] = measure(tmp_path)
    assert f"{(alpha, beta)[dropped].url}: ssh failed" in problem
    wait_until(lambda: not alpha.strays() and not beta.strays())
    assert statuses(tmp_path) == ["complete", "incomplete"]
    hold.unlink()
    assert measure(tmp_path) == []
    first, cut_short, *later = count.read_text().split()
    assert sorted([first, *later]) == ["1", "2", "3"]
    assert cut_short in later
    assert statuses(tmp_path) == ["complete", "incomplete", "complete", "complete"]
    assert left_on(alpha) == left_on(beta) == []


def test_recordings_wait_on_a_host_that_stays_out_of_reach(tmp_path, alpha, python38):
    platform = over_ssh(alpha, python=python38)
    config = write(tmp_path / "ssh_config", alpha.config_file.read_text())
    platform["ssh"]["config_file"] = str(config)
    script = f"echo ran >>{tmp_path}/count; sed -i '1i ProxyCommand false' {config}"
    study(tmp_path, {"mine": command(["sh", "-c", script])}, far=platform)
    assert "The same command collects" in measure(tmp_path)[-1]
    assert not recordings(tmp_path)
    write(config, alpha.config_file.read_text())
    assert measure(tmp_path) == []
    assert statuses(tmp_path) == ["complete"]
    assert (tmp_path / "count").read_text() == "ran\n"


def test_each_fault_gives_its_cause_and_the_others_finish(tmp_path, alpha, beta, python38):
    good = over_ssh(alpha, python=python38)
    twice = {**good["ssh"], "hosts": [alpha.url, f"ssh://127.0.0.1:{alpha.port}"]}
    stranger = write(
        tmp_path / "known", f"[127.0.0.1]:{alpha.port} {beta.known_hosts_file.read_text().split(' ', 1)[1]}"
    )
    faults = {
        "Connection refused": {"ssh": {**good["ssh"], "hosts": f"ssh://127.0.0.1:{free_port()}"}},
        "host key is not known": {"ssh": {**good["ssh"], "known_hosts_file": str(write(tmp_path / "none", ""))}},
        "host key has changed": {"ssh": {**good["ssh"], "known_hosts_file": str(stranger)}},
        "/no/python was not found": {"python": "/no/python"},
        "no such module\n  | Line 2 of `setup` failed": {"setup": ["true", "echo no such module; false"]},
        "NOT_THERE: is not set": {"folder": "$NOT_THERE/x"},
        "meters.gpu7: no readable meter": {"meters": {"gpu7": {"counted": False}}},
        "the one host alpha": {"ssh": twice},
    }
    platforms = {f"p{index}": good | fault for index, fault in enumerate(faults.values())}
    study(tmp_path, {"a": command("true"), "b": command("true 2")}, **platforms, good=good)
    problems = measure(tmp_path)
    for name, cause in zip(platforms, faults, strict=True):
        assert cause in next(problem for problem in problems if problem.startswith(f"{name}: "))
    assert statuses(tmp_path) == ["complete"] * 2
    assert left_on(alpha) == []


def test_doctor_checks_each_host_from_afar(tmp_path, alpha, beta, python38, capsys):
    study(tmp_path, {}, pair=over_ssh(alpha, beta, python=python38), lacking=over_ssh(alpha, python="/no/python"))
    assert check_and_tell("pair", tmp_path, None, True) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["host"], [meter["name"] for meter in found["meters"]]) == ("alpha", ["cpu-model", "beta/cpu-model"])
    assert "(3.8." in found["python"]
    assert any("need PyTorch" in text for text in found["missing"])
    assert check_and_tell("lacking", tmp_path, None, False) == 1
    assert "/no/python was not found" in capsys.readouterr().out
    assert left_on(alpha) == []


def test_sacct_is_asked_where_the_job_ran(tmp_path):
    rows = "JobID|JobIDRaw|State|Start|End|NodeList|AllocCPUS|ConsumedEnergyRaw\\n77|77|COMPLETED|10|110|n1|4|9000\\n"
    write(tmp_path / "bin" / "sacct", f"#!/bin/sh\n[ \"$SLURM_TIME_FORMAT\" = %s ] && printf '{rows}'").chmod(0o755)
    write(tmp_path / "bin" / "scontrol", "#!/bin/sh\nexit 1").chmod(0o755)
    with sshd(tmp_path / "login") as server:
        write(server.home / ".profile", f"PATH={tmp_path}/bin:$PATH")
        login = Shell(Ssh(hosts=[server.url], config_file=str(server.config_file)), server.url)
        reply = slurm.pull(Telemetry(source="slurm"), Window("r", 20 * 10**9, 90 * 10**9, "n1", "77", login))
    assert any(b"|9000" in text for text in reply.files.values())


def test_a_local_platform_may_name_its_own_python(tmp_path, python38):
    platform = {"device": "cpu", "python": python38, "folder": str(tmp_path / "far")}
    study(
        tmp_path, {"idle": {"workload": "idle", "grid": {"duration_s": 0.1}}, "llm": {"workload": "llm"}}, here=platform
    )
    [problem] = measure(tmp_path)
    assert f"llm needs torch and transformers. {python38} lacks it" in problem
    assert statuses(tmp_path) == ["complete"]


@settings(max_examples=40)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from("'\"\\`!%\n;() *"), max_size=12))
def test_any_text_crosses_the_shells_unchanged(text):
    text = f"x{text}".replace("$", "$(")
    through = Shell(Ssh(hosts=["far"]), "far").command(f"printf %s {far_word(text)}")[-1]
    assert not {"!", "\n"} & set(through)
    printed = subprocess.run(["sh", "-c", through], capture_output=True, env={"PATH": os.defpath}).stdout
    assert printed.decode().endswith(f"OUTPUT\n{text}")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("launcher: ssh", "Add `ssh: HOST`"),
        ("{launcher: local, slurm: {nodes: 2}}", "other keys say slurm"),
        ("ssh: -oProxyCommand=x", "is no host"),
        ("ssh: 'box:2222'", "ssh://box:2222"),
        ("ssh: [a, a]", "listed twice"),
        ("ssh: {hosts: a, options: {StrictHostKeyChecking: 'no'}}", "host keys are always checked"),
        ("{ssh: [a, b], slurm: {}}", "Slurm chooses"),
        ("slurm: {options: [--time=5]}", "time_limit_min"),
        ("slurm: {options: ['--mem 0']}", "as one word"),
        ("{ssh: a, send: [../secret]}", "inside the study folder"),
        ("{ssh: a, wrapper: 'run \"x'}", "quoting"),
        ("workdir: /data", "for a far side"),
        ("meters: {switch: {source: constant, watts: 5, each_host: true}}", "counts once"),
    ],
)
def test_a_bad_way_there_is_refused(tmp_path, keys, cause):
    with pytest.raises(InputError, match=r"far\.yaml") as refusal:
        load_platform(Document(write(tmp_path / "far.yaml", keys)))
    assert cause in str(refusal.value)


def test_a_sent_script_runs_in_the_platforms_python_and_what_it_writes_is_kept(tmp_path, alpha, python38, capsys):
    write(tmp_path / "go.sh", "#!/bin/sh\npython -V >version").chmod(0o755)
    platform = over_ssh(alpha, python=python38, send=["go.sh"], folder="elsewhere")
    study(tmp_path, {"writes": command("./go.sh"), "reads": command("cat go.sh")}, box=platform)
    assert measure(tmp_path) == []
    [kept] = (alpha.home / "elsewhere" / "kept").iterdir()
    assert (kept / "version").read_text().startswith("Python 3.8")
    assert f"writes wrote files, which are kept on {alpha.url} in {kept}" in capsys.readouterr().out
    assert not list((alpha.home / "elsewhere").glob("box-*"))


def test_files_that_a_run_names_and_that_are_not_sent_are_pointed_out(tmp_path):
    for name in "job.py", "sent/a.py", "photos/cat/1.png":
        write(tmp_path / name, "")
    mine = command(["python", "{script}", "./sent/a.py", "/etc/hosts", "photos"], grid={"script": "job.py"})
    benchmarks = {"mine": mine, "net": {"workload": "training", "grid": {"data": "photos"}}}
    path = study(tmp_path, benchmarks, box={"ssh": "box.example", "device": "cpu", "send": ["sent"]})
    said = Work.of(Request(study=path), tmp_path).check(tmp_path)
    assert [text.split("'")[1] for text in said] == ["job.py", "photos"]


def test_set_up_commands_leave_a_local_command_in_the_study_folder(tmp_path):
    folder = write(tmp_path / "$HOME's" / "job.sh", 'echo "$X" >seen').parent
    here = {"device": "cpu", "setup": ["export X=1"], "folder": str(tmp_path / "far")}
    study(folder, {"mine": command("sh job.sh")}, here=here)
    assert (measure(folder), (folder / "seen").read_text()) == ([], "1\n")


@pytest.mark.parametrize(("first", "refused"), [("/bin/sh\r", True), ("/usr/bin/env sh\r", True), ("/bin/sh", False)])
def test_a_script_is_found_beside_the_study_and_windows_line_endings_are_named(tmp_path, monkeypatch, first, refused):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "go.sh", f"#!{first}\ntrue\n").chmod(0o755)
    with pytest.raises(InputError, match="Unix line endings") if refused else nullcontext():
        assert Command.check([Command("./go.sh", {})], "cpu", Path()) == []
