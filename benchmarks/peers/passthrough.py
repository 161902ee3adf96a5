"""Consume and produce with no work: the limit."""

from benchmarks.peers.job import Job
from benchmarks.peers.loop import run_loop

job = Job()
run_loop(job, lambda batch: [(m.key(), m.value()) for m in batch if m.topic() == job.source])
