import socket
import sys
from contextlib import contextmanager

import pytest
from pytest import approx

from declared import connected, meters, recorded, sample, survives_a_kill
from helpers import warned, write
from servers import free_port, program, running
from wattathlon.errors import InputError
from wattathlon.record.meters import snmp_agent
from wattathlon.record.units import size_of

SECRETS = {"PDU_COMMUNITY": "rack-seven", "PDU_PW": "correct-horse", "PDU_PRIVACY": "battery-staple"}
OWN = "1.3.6.1.4.1.8072.9999"
VALUES = {
    "318.1.1.26.4.3.1": {"5.1": 240, "9.1": 55, "5.2": -1, "9.2": -1},
    "318.1.1.26.9.4.3.1": {"7.3": 310, "11.3": 12, "7.4": 0, "11.4": 7},
    "534.6.6.7.3.5.1": {"3.0.1": 2600, "4.0.1": 2400, "5.0.1": 5500, "4.1.1": 900},
    "534.6.6.7.6.5.1": {"2.0.3": 350, "3.0.3": 310, "4.0.3": 1200},
    "1718.3.2.2.1": {"12.1.1": 800, "12.1.2": 700, "12.1.3": 900, "16.1.1": 20, "16.1.2": 20, "16.1.3": 15},
    "1718.3.2.3.1": {"14.1.1.3": 310, "18.1.1.3": 1200, "14.1.1.9": 99},
    "1718.4.1.3.3.1": {"3.1.1": 1400, "3.1.2": 1000, "10.1.1": 30, "10.1.2": 25, "3.2.1": 500, "3.2.2": -1},
    "1718.4.1.8.3.1": {"7.1.1.3": 310, "14.1.1.3": 1200, "7.2.1.3": 77},
    "13742.6.3.3.4.1": {"7.1.1.5": 1, "7.1.1.8": 0},
    "13742.6.5.2.3.1": {"4.1.1.1": 10400, "4.1.1.5": 24000, "4.1.1.8": 5500, "4.1.1.15": 3},
    "13742.6.3.5.4.1": {"7.1.3.5": 0, "7.1.3.8": 2, "7.1.4.5": 0, "7.1.5.5": 0},
    "13742.6.5.4.3.1": {
        "4.1.3.5": 310,
        "4.1.3.8": 120000,
        "4.1.4.5": 0,
        "2.1.4.5": 2,
        "4.1.5.5": 0,
        "3.1.5.5": -1,
        "4.1.6.5": 9,
    },
    "8072.9999": {"1.0": 2400, "2.0": 240, "3.0": 100, "4.0": "312.5", "5.0": "", "6.0": "N/A"},
}


def free_address():
    return f"127.0.0.1:{free_port(socket.SOCK_DGRAM)}"


@contextmanager
def snmpd(folder, address):
    lines = [
        f"agentaddress udp:{address}",
        f"rocommunity {SECRETS['PDU_COMMUNITY']} 127.0.0.1",
        f"createUser private SHA-256 {SECRETS['PDU_PW']} AES {SECRETS['PDU_PRIVACY']}",
        f"createUser signed SHA {SECRETS['PDU_PW']}",
        "rouser private priv",
        "rouser signed auth",
    ]
    for table, cells in VALUES.items():
        for cell, value in cells.items():
            typed = f'octet_str "{value}"' if isinstance(value, str) else f"integer {value}"
            lines.append(f"override .1.3.6.1.4.1.{table}.{cell} {typed}")
    configuration, log = write(folder / "pdu.conf", "\n".join(lines) + "\n"), folder / "snmpd.log"
    command = [program("snmpd"), "-f", "-Le", "-C", "-c", configuration, "-I", "override,vacm_conf,usmConf"]
    environment = {"MIBS": "", "SNMP_PERSISTENT_DIR": str(folder / "state")}
    with running(command, lambda: "NET-SNMP version" in log.read_text(), log, env=environment) as server:
        yield server


@pytest.fixture(autouse=True)
def _secrets(monkeypatch):
    for variable, value in SECRETS.items():
        monkeypatch.setenv(variable, value)


@pytest.fixture(scope="module")
def pdu(tmp_path_factory):
    address = free_address()
    with snmpd(tmp_path_factory.mktemp("snmpd"), address):
        yield {"address": address, "community_env": "PDU_COMMUNITY", "timeout_s": 20}


def in_watts_and_joules(found):
    return {name: value * size_of(meters(found)[name].unit) for name, value in sample(found).items()}


@pytest.mark.parametrize("vendor", ["APC", "eaton", "raritan", "sentry3", "Sentry 4", "ServerTech"])
def test_f15_every_make_gives_the_same_watts_and_joules(pdu, vendor):
    with connected("snmp", **pdu, vendor=vendor) as found:
        assert in_watts_and_joules(found) == approx({"m": 2400, "m.energy": 5500 * 3600})
        gauge, counter = meters(found).values()
        assert (gauge.subsystem, gauge.current, gauge.can_be_off, counter.coarse) == ("unattributed", "AC", False, True)
    with connected("snmp", **pdu, vendor=vendor, outlets=["3"]) as found:
        assert in_watts_and_joules(found) == approx({"m": 310, "m.energy": 1200 * 3600})


@pytest.mark.parametrize(
    ("entry", "watts"),
    [
        ({"vendor": "eaton", "pdu": "1"}, 900),
        ({"vendor": "sentry4", "outlets": ["BA3"]}, 77),
        ({"vendor": "servertech", "outlets": ["9"]}, 99),
        ({"oid": f".{OWN}.4.0", "unit": "W"}, 312.5),
    ],
)
def test_the_entry_chooses_what_is_read(pdu, entry, watts):
    with connected("snmp", **pdu, **entry) as found:
        assert (sample(found), found.messages) == ({"m": watts}, [])


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"vendor": "apc", "pdu": "2"}, "unavailable"),
        ({"vendor": "sentry4", "pdu": "2"}, "3.2.2 as unavailable"),
        ({"vendor": "raritan", "outlets": ["4"]}, "unavailable"),
        ({"vendor": "raritan", "outlets": ["5"]}, "unavailable"),
        ({"vendor": "raritan", "outlets": ["6"]}, "no number of decimal digits at 1.3.6.1.4.1.13742.6.3.5.4.1.7.1.6.5"),
        ({"vendor": "raritan", "pdu": "9"}, "Check `vendor`"),
        ({"oid": f"{OWN}.5.0", "unit": "W"}, "no number"),
        ({"oid": f"{OWN}.6.0", "unit": "W"}, "no number"),
        ({"oid": f"{OWN}.7.0", "unit": "W"}, "no number"),
    ],
)
def test_an_empty_or_partial_reply_is_no_value(pdu, entry, cause):
    with connected("snmp", **pdu, **entry) as found:
        assert cause in sample(found)["m"]
        assert cause in found.messages[0]


def test_a_missing_outlet_spares_the_others(pdu):
    with connected("snmp", **pdu, vendor="apc", outlets=["3", "4", *map(str, range(20, 28))]) as found:
        values = sample(found)
    assert (values["m.3"], values["m.4"]) == (310, 0)
    assert "no number" in values["m.27"]


@pytest.mark.parametrize(
    "login", [{"user": "signed"}, {"user": "private", "authentication": "SHA-256", "privacy_env": "PDU_PRIVACY"}]
)
def test_version_3_is_read_and_a_wrong_password_is_not_repeated(pdu, login, monkeypatch):
    entry = {"address": pdu["address"], "timeout_s": 20, "vendor": "apc", "password_env": "PDU_PW", **login}
    with connected("snmp", **entry) as found:
        assert sample(found) == {"m": 240, "m.energy": 55}
    monkeypatch.setenv("PDU_PW", "wrong-horse")
    with connected("snmp", **entry) as found:
        monkeypatch.delattr(snmp_agent.Agent, "_exchange")
        assert all(
            "refused the login" in text and "horse" not in text for text in (*found.messages, sample(found)["m"])
        )


def test_a_wrong_community_is_suspected_and_not_shown(pdu, monkeypatch):
    monkeypatch.setenv("PDU_COMMUNITY", "rack-eight")
    with connected("snmp", **pdu | {"timeout_s": 0.2}, vendor="apc") as found:
        assert "the community" in found.messages[0]
        assert "rack-eight" not in found.messages[0]


def test_a_pdu_is_read_whenever_it_is_there(tmp_path):
    entry = {"address": free_address(), "user": "signed", "password_env": "PDU_PW", "vendor": "apc", "timeout_s": 1}
    with connected("snmp", **entry) as found:
        assert "Check `address`" in found.messages[0]
        for start in ("first", "again"):
            with snmpd(tmp_path / start, entry["address"]):
                assert {"m": 2400} in (sample(found) for _ in range(20))


def test_without_pysnmp_the_extra_is_named(pdu, monkeypatch):
    monkeypatch.setitem(sys.modules, "pysnmp.hlapi.v3arch.asyncio", None)
    with connected("snmp", **pdu, vendor="apc") as found:
        assert "pip install pysnmp" in found.messages[0]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({}, "^vendor: give either"),
        ({"vendor": "rariton"}, "^vendor: .*Did you mean 'raritan'"),
        ({"vendor": "apc", "unit": "W"}, "^unit: "),
        ({"vendor": "apc", "outlets": ["3", "03"]}, "^outlets: .*counted twice"),
        ({"vendor": "apc", "outlets": ["3", "3"]}, "^outlets: .*counted twice"),
        ({"vendor": "sentry4", "outlets": ["1.1"]}, "^outlets: '1.1' is not"),
        ({"vendor": "apc", "outlets": ["3"], "pdu": "2"}, "^pdu: APC"),
        ({"oid": "PowerNet-MIB::power.1", "unit": "W"}, "^oid: it is not numeric"),
        ({"vendor": "apc", "user": "signed"}, "^community_env: give either"),
    ],
)
def test_a_bad_entry_is_refused(pdu, entry, message):
    with pytest.raises(InputError, match=message), connected("snmp", **pdu, **entry):
        pass


def test_f15_an_oid_needs_a_unit(pdu):
    with pytest.raises(InputError, match="unit needed"), connected("snmp", **pdu, oid=f"{OWN}.2.0"):
        pass


def test_f15_watts_kilowatts_and_amperes_are_recorded_as_real_power(tmp_path, pdu):
    amperes = {"oid": f"{OWN}.3.0", "unit": "0.1 A", "volts": 240}
    entries = {
        "a": {"oid": f"{OWN}.1.0", "unit": "W"},
        "b": {"oid": f"{OWN}.2.0", "unit": "0.01 kW"},
        "c": {**amperes, "power_factor": 0.95},
        "bound": amperes,
    }
    summary, rows = recorded(tmp_path, {name: {"source": "snmp", **pdu, **entry} for name, entry in entries.items()})
    assert [60 * rows[name]["mean_w"] for name in "abc"] == approx([144000, 144000, 136800])
    assert warned(summary, "bound:", "upper bound")


def test_f14_an_outlet_that_is_off_used_0_j(tmp_path, pdu):
    summary, rows = recorded(tmp_path, {"pdu": {"source": "snmp", **pdu, "vendor": "apc", "outlets": [3, 4]}})
    assert (rows["pdu.4"]["energy_j"], rows["pdu.4"]["basis"]) == (0, "measured")
    assert summary["energy_j"] == approx(310 * summary["duration_s"])


def test_a_pdu_killed_in_mid_run_leaves_a_gap(tmp_path):
    entry = {"source": "snmp", "address": free_address(), "community_env": "PDU_COMMUNITY", "vendor": "apc"}
    with snmpd(tmp_path, entry["address"]) as server:
        survives_a_kill(tmp_path, entry | {"timeout_s": 0.3}, server, 2400, SECRETS)
