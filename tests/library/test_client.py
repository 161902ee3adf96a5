"""The client against real Kafka, with a worker or with a plain client in its place."""

import asyncio

import pytest

import semiblind
from tests.support.system import until


def report(ue="phone", cluster="lab"):
    return {"cluster": cluster, "ue": ue, "sub6": {"rsrp_dbm": {"pci-1": -80}}}


def decision(question, **more):
    link = {"band": "sub6", "ap": "pci-1"}
    same = {name: question[name] for name in ("id", "time", "cluster", "ue")}
    classes = dict.fromkeys(["decoupling_class", "predicted_class", "baseline_class"], 1)
    rest = {"decided_at": 1, "source": "svm", "model_version": 1, "measure_next": None}
    known = {"confidence": 0.9, "expected_rsrp_dbm": -120, "stale": False}
    return same | classes | rest | known | {"uplink": link, "downlink": link} | more


def test_many_in_flight_get_their_own_answers_from_plain_and_asyncio_code(system):
    system.worker("decoupling", "--max-scopes=3")
    reports = [report(f"ue-{n}", f"cluster-{n % 3}") for n in range(600)]

    async def ask_at_once():
        async with semiblind.Client("decoupling", kafka=system.kafka) as client:
            return await asyncio.gather(*(client.ask_async(**each) for each in reports))

    with semiblind.Client("decoupling", kafka=system.kafka) as client:
        for answers in (client.ask_all(reports), asyncio.run(ask_at_once())):
            assert [each["ue"] for each in answers] == [each["ue"] for each in reports]
        assert client.must_measure("cluster-0", "ue-0")
        client.ask(**report("ue-0", "cluster-0"), mmwave={"rsrp_dbm": {"pci-9": -100}})
        with pytest.raises(semiblind.UserError, match="--max-scopes"):
            client.ask(**report(cluster="one too many"))
    sent = system.plain.read_to_end("decoupling.reports")
    assert len({each["id"] for each in sent}) == len(sent) == 1202, "none had to be forwarded"
    assert [each["measured_for"] for each in sent if each.get("mmwave")] == ["training"]


def test_figures_are_the_latest_snapshot_of_a_scope_that_exists(system):
    system.worker("decoupling")
    with semiblind.Client("decoupling", kafka=system.kafka) as client:
        client.ask(**report())
        figures = client.figures("lab")
        assert (figures["scope"], figures["phase"], figures["samples"]) == ("lab", "training", 0)
        client.ask(**report(), mmwave={"rsrp_dbm": {"pci-9": -100}})
        until(lambda: client.figures("lab")["samples"] == 1)
        with pytest.raises(semiblind.UserError, match="no cluster 'lap'"):
            client.figures("lap")


def test_repeats_strangers_and_junk_are_skipped(system, monkeypatch):
    monkeypatch.setenv("SEMIBLIND_BOOTSTRAP_SERVERS", system.kafka.bootstrap_servers)
    with semiblind.Client("decoupling", topic_prefix=system.kafka.topic_prefix) as client:
        futures = [client.submit(**report("a")), client.submit(**report("b"), id='my "own" id')]
        first, second = until(
            lambda: (sent := system.plain.read("decoupling.reports"))[1:] and sent
        )
        stranger = decision(first, id="other:0", model_version=7)
        repeat = decision(first, measure_next="audit")
        junk = [client.run_id + ": no JSON", "[]", None]
        answers = [stranger, *junk, decision(first), repeat, decision(second)]
        system.plain.send("decoupling.decisions", answers, key="one partition")
        assert [future.result(60) for future in futures] == [decision(first), decision(second)]
        assert not client.must_measure("lab", "a")


def test_with_no_worker_it_times_out_and_says_what_to_start(system):
    with semiblind.Client("decoupling", timeout_s=0.2, kafka=system.kafka) as client:
        with pytest.raises(TimeoutError, match="semiblind run decoupling"):
            client.ask(**report())
        assert client.in_flight == 0


def test_closing_leaves_nobody_waiting(system):
    with semiblind.Client("decoupling", kafka=system.kafka) as client:
        future = client.submit(**report())
    for call in (future.result, lambda: client.ask(**report())):
        with pytest.raises(semiblind.UserError, match="closed"):
            call()
