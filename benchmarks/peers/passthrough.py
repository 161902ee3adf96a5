"""Consume and produce with no work: the limit."""

from benchmarks.peers.job import Job
from benchmarks.peers.loop import run_loop

run_loop(Job(), lambda messages: [(message.key(), message.value()) for message in messages])
