import json
import re
import sys

from helpers import by_name, cli, write
from wattathlon.cli.doctor import check_and_tell
from wattathlon.site.examination import Findings
from wattathlon.study.document import Document
from wattathlon.study.platforms import load_platform


def test_it_reads_each_meter_once_and_drafts_a_platform_file_that_works(tmp_path, nvml):
    env, draft = {**nvml, "STAND_IN_GPUS": "2", "STAND_IN_FAULT": "refused"}, tmp_path / "platforms" / "lab.yaml"
    found = json.loads(cli("doctor", "--json", "-o", draft, env=env).stdout)
    assert by_name(found["meters"])["gpu1.power"]["reading"] == 70_000
    assert all(any(text in note for note in found["missing"]) for text in ("refused GPU 0", "No meter sees the whole"))
    assert "is kept" in cli("doctor", "-o", draft, status=2).stderr
    draft.write_text(re.sub(r"(?m)^(  )?# (?=meters|\"|switch)", r"\1", draft.read_text()))
    assert {"gpu1", "switch"} <= load_platform(Document(draft)).meters.keys()
    assert "constant" in cli("record", "-o", tmp_path / "r", "--platform", draft, "--", "cat", draft, env=env).stdout


def test_it_explains_the_seconds_that_the_cpu_model_reads(tmp_path, monkeypatch, capsys):
    row = dict.fromkeys(("name", "group", "subsystem", "parent", "encloses"), "cpu")
    row |= {"source": "cpu_model", "quantity": "cpu_time", "unit": "s", "basis": "modelled", "counted": True}
    module = sys.modules[check_and_tell.__module__]
    monkeypatch.setattr(module, "examine", lambda *_: Findings("here", meters=[row | {"reading": 508.3}]))
    check_and_tell(None, tmp_path, None, False)
    assert "508.3 s busy\nThe CPU model reads the time that all CPUs have been busy" in capsys.readouterr().out


def test_it_says_what_of_a_platform_does_not_work(tmp_path):
    platform = """
        device: cpu
        meters:
          wall: {source: command, command: ./plug, unit: W}
          dead: {source: command, command: "false", unit: W, subsystem: network}
        telemetry:
          late: {path: late.csv}
          odd: {path: odd.csv}
    """
    home = write(tmp_path / "config" / "platforms" / "lab.yaml", platform).parent
    write(home / "plug", "#!/bin/sh\necho 312\n").chmod(0o755)
    write(home / "odd.csv", "time,power\n0,1\n1,1\n")
    said = cli("doctor", "lab", "-d", tmp_path, status=1).stdout
    assert re.search(r"wall +command +unattributed +- +measured +312 W", said)
    assert "Problem: dead gave no value" in said
    assert "no file is at late.csv yet" in said
    assert re.search("Problem: telemetry.odd: .*unit needed", said)
    assert "Did you mean 'lab'" in cli("doctor", "lob", "-d", tmp_path, status=2).stderr
