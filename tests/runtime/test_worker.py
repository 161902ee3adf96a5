"""One worker: its health, its limits, its fits and what it writes."""

import time
from itertools import pairwise

import pytest

from semiblind.kafka.topics import home_partition
from tests.runtime.memory import PARTITIONS
from tests.runtime.tally import SCOPES, lessons
from tests.support.messages import report


def test_health_means_that_waiting_input_is_being_answered(world):
    worker = world.start()
    world.run(30)
    assert worker.health()["status"] == "ok"
    worker.connection.fetches, worker.connection.reconnect = False, lambda: None
    world.send(lessons(5))
    world.run(13)
    assert worker.health()["status"] == "stalled"
    assert "input has been waiting" in worker.health()["reason"]
    series = worker.series()
    assert (series["healthy"], series["input_lag_records"]) == (0, 5 * len(SCOPES))
    assert 10 < series["input_lag_seconds"] <= 13

    del worker.connection.reconnect
    world.run(13)
    assert (worker.health()["status"], worker.health()["lag_s"], world.repeats()) == ("ok", 0, 0)


def test_an_outage_stalls_a_worker_and_does_not_end_it(world):
    worker = world.start()
    world.cluster.is_up = False
    world.run(12)
    assert "Kafka has not answered" in worker.health()["reason"]
    world.cluster.is_up = True
    world.until(lambda: worker.health()["status"] == "ok")


def test_only_input_past_the_maximum_age_is_stale(world):
    ages_s = [600, 31, 29, 600, 0]
    for age_s in ages_s:
        world.send([report()], stamp_ms=int((time.time() - age_s) * 1000))
    wrong = (home_partition("centre", PARTITIONS) + 1) % PARTITIONS
    world.send([report()], partition=wrong, stamp_ms=int((time.time() - 600) * 1000))
    worker = world.start(max_age_s=30)
    world.run(1)
    assert [a["stale"] for a in world.answers()] == [True, True, False, True, False, True]
    assert worker.series()["stale_answers_total"] == 4


@pytest.mark.parametrize("partition", range(PARTITIONS))
def test_input_that_is_answered_as_it_arrives_is_not_stale_whatever_its_clock(world, partition):
    def send():
        world.send([report()], partition=partition, stamp_ms=int((time.time() - 15) * 1000))

    worker = world.start()
    world.run(30, send)
    assert [answer["stale"] for answer in world.answers()] == [False] * 30
    assert max(each["lag_s"] for each in world.snapshots()) < 3
    send()
    world.cluster.is_up = False
    world.run(12)
    world.cluster.is_up = True
    world.run(5)
    assert (world.answers()[-1]["stale"], worker.series()["stale_answers_total"]) == (True, 1)


def test_a_senders_open_transaction_is_named_as_the_cause_of_the_wait(world, caplog):
    worker, home = world.start(), home_partition("centre", PARTITIONS)
    world.send(lessons(3, ["centre"]))
    world.cluster.open_from["decoupling.reports", home] = 3
    worker.connection.reconnect = pytest.fail
    world.run(40, lambda: world.send(lessons(1, ["centre"])))
    cause = (
        f"open transaction, from offset 3 on, has held up partition {home} of decoupling.reports"
    )
    health, snapshot = worker.health(), world.snapshots("centre")[-1]
    assert (health["status"], health["lag_s"] > 35, snapshot["lag_s"] > 20) == (
        "stalled",
        True,
        True,
    )
    assert all(cause in text for text in (health["reason"], snapshot["held_up"], caplog.text))
    world.cluster.open_from.clear()
    world.run(3)
    assert (worker.health()["status"], world.repeats()) == ("ok", 0)
    assert world.snapshots("centre")[-1]["held_up"] is None


@pytest.mark.parametrize("trouble", ["unwritable_topics", "refused_topics"])
def test_answers_and_saves_do_not_wait_for_the_metrics_topic(world, trouble):
    worker = world.start()
    getattr(world.cluster, trouble).add("metrics")
    world.run(40, lambda: world.send(lessons(1)))
    assert (worker.health()["status"], world.repeats(), world.snapshots()) == ("ok", 0, [])
    assert sum(world.cluster.offsets.values()) >= 39 * len(SCOPES)
    getattr(world.cluster, trouble).clear()
    world.until(lambda: 40 in [each["samples"] for each in world.snapshots("centre")])


def test_bad_and_miskeyed_records_keep_the_order_of_the_rest(world):
    sent, home = [report() for _ in range(6)], home_partition("centre", PARTITIONS)
    world.send(sent[:3])
    for value in (b"{", None, b""):
        world.cluster.append("decoupling.reports", "centre", value)
    world.cluster.append("decoupling.reports", None, b"[]", home)
    world.send(sent[3:])
    world.start()
    world.run(1)
    assert [answer["id"] for answer in world.answers()] == [each["id"] for each in sent]
    assert [each["key"] for each in world.cluster.read("dead-letters")] == [*["centre"] * 3, None]


def test_one_off_names_make_room_and_fall_silent(world):
    worker = world.start(max_scopes=100)
    world.send(lessons(10, ["old"]))
    world.run(1)
    world.send([report(f"typo-{n}") for n in range(120)])
    world.run(5)
    assert "--max-scopes" in world.cluster.read("dead-letters")[0]["reason"]
    world.send(lessons(1))
    world.run(15)
    assert {answer["cluster"] for answer in world.answers()} >= set(SCOPES)
    assert worker.health()["scopes"] == 100
    dropped = [event["scope"] for event in world.events("scope_dropped")]
    assert len(dropped) == len(SCOPES)
    assert all(name.startswith("typo") for name in dropped)
    assert not any(
        f'"{dropped[0]}"'.encode() in k for k in world.cluster.compacted("decoupling.state")
    )

    before = time.time()
    world.run(60)
    assert sorted(s["scope"] for s in world.snapshots() if s["time"] > before) == sorted(
        2 * ["old", *SCOPES]
    )


def test_the_longest_idle_scope_without_a_model_makes_room_whatever_it_has_measured(world):
    world.start(max_scopes=4)
    for scope, count in [("trained", 10), ("first", 1), ("second", 1), ("third", 1), ("first", 1)]:
        world.send(lessons(count, [scope]))
        world.run(3)
    world.send(lessons(1, ["centre", "north"]))
    world.run(3)
    assert {event["scope"] for event in world.events("scope_dropped")} == {"second", "third"}
    assert not world.letters()
    assert not any(b"second" in key for key in world.cluster.compacted("decoupling.samples"))


def test_every_snapshot_comes_when_the_last_one_promised(world):
    world.start()
    for count, seconds in [(100, 5), (1, 25), (0, 70), (1, 3), (100, 4), (0, 40)]:
        world.run(seconds, lambda: world.send([*lessons(count, ["centre"])]))  # noqa: B023
    snapshots = world.snapshots()
    assert all(b["time"] - a["time"] < a["next_within_s"] + 1 for a, b in pairwise(snapshots))
    assert max(each["next_within_s"] for each in snapshots[:5]) == 2
    assert (snapshots[-1]["answers_per_s"], snapshots[-1]["next_within_s"]) == (0, 30)


def test_fits_that_time_out_stay_within_the_cpu_share(world):
    worker, world.fit_s = world.start(fit_timeout_s=10, fit_cpu_share=0.25), 999
    world.send(lessons(20))
    world.run(300)
    assert len(world.events("fit_failed")) >= 5
    assert 10 * len(worker.fit_starts) <= 0.25 * 300 + 20


def test_a_new_scope_gets_its_first_model_ahead_of_busy_ones(world):
    busy = [f"busy-{n}" for n in range(30)]
    worker = world.start()
    world.send(lessons(200, busy))
    world.until(lambda: worker.monitor.fits["done"] == len(busy))
    world.fit_s, started = 1, len(worker.fit_starts)
    world.send(lessons(60, busy))
    world.run(20)
    assert 3 <= len(worker.fit_starts) - started <= 6
    world.send(lessons(10, ["new"]))
    world.run(2.5)
    assert world.events("model_promoted", "new")


def test_the_worst_scope_shows_where_the_pooled_figure_hides_it(world):
    worker = world.start()
    world.send([*lessons(40), *(report("north") for _ in range(120))])
    world.run(2)
    for _ in range(3):
        world.command("east", "retrain")
    series = worker.series()
    assert series["accuracy_ratio"] > 0.85
    assert (series["worst_scope_accuracy_ratio"], worker.health()["worst_scope"]) == (0.4, "port")
    assert round(series["worst_scope_lead_ratio"], 6) == -0.1
    assert series["worst_scope_ignored_audits_ratio"] == 0.75
    assert series["worst_scope_reopenings"] == series["windows_reopened_total"] == 3
    assert (series["audits_asked_total"], series["audits_received_total"]) == (440, 320)
