"""Decides whose model is fitted next, within a share of one core."""

import asyncio
import logging
import time
from collections.abc import Callable

from semiblind.models.learner import Fit
from semiblind.stream_apps.runtime.fit_process import FitError, FitProcess
from semiblind.stream_apps.runtime.monitor import Monitor
from semiblind.stream_apps.runtime.scopes import Partition, Partitions, Scope, all_scopes
from semiblind.stream_apps.runtime.settings import WorkerSettings

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 0.05
_MIN_REST_S = 0.2
"""Each new model is also saved and announced, which costs the worker itself."""
_RETRY_AFTER_S = 2.0


class Trainer:
    """The scope that has waited longest goes first. One with no model yet does not wait."""

    def __init__(self, process: FitProcess, settings: WorkerSettings, monitor: Monitor) -> None:
        self._process, self._settings, self._monitor = process, settings, monitor
        self._rest_until = 0.0

    async def run(self, owned: Callable[[], Partitions], on_news: Callable[[], None]) -> None:
        """Fit for ever. `owned` gives the partitions of the moment."""
        while True:
            due = self._next(owned())
            if due is None:
                await asyncio.sleep(_LOOK_EVERY_S)
            else:
                self._monitor.fitting = True
                await self._fit(*due, owned)
                self._monitor.fitting = False
                on_news()

    def _next(self, partitions: Partitions) -> tuple[Partition, Scope, Fit] | None:
        now = time.monotonic()
        waiting = [
            (partition, scope)
            for partition, scope in all_scopes(partitions)
            if scope.fit_after <= now and (now >= self._rest_until or not scope.learner.models())
        ]
        for partition, scope in sorted(waiting, key=lambda each: each[1].fit_after):
            if fit := scope.learner.next_fit():
                return partition, scope, fit
        return None

    async def _fit(
        self, partition: Partition, scope: Scope, fit: Fit, owned: Callable[[], Partitions]
    ) -> None:
        name, settings, started = scope.learner.scope, self._settings, time.monotonic()
        try:
            model, cpu_s = await asyncio.to_thread(
                self._process.run, fit.run, settings.fit_timeout_s
            )
        except FitError as error:
            log.error("the fit for %r failed: %s. The present model stays", name, error)
            partition.note(name, "fit_failed", reason=str(error))
            self._monitor.fits["failed"] += 1
            scope.fit_after = time.monotonic() + _RETRY_AFTER_S
            return
        self._monitor.fit_cpu_s += cpu_s
        scope.fit_after = time.monotonic()
        self._rest_until = max(
            started + cpu_s / settings.fit_cpu_share, scope.fit_after + _MIN_REST_S
        )
        if owned().get(partition.number) is partition and partition.scopes.get(name) is scope:
            scope.learner.adopt(fit, model)
            partition.touch(scope)
            self._monitor.fits["done"] += 1
        else:
            log.info("the fit for %r is discarded: the scope has moved", name)
            self._monitor.fits["discarded"] += 1
