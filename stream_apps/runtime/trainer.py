"""Decides whose model is fitted next, within a share of one core."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial

from semiblind.arrays import Arrays
from semiblind.models.learner import Fit
from semiblind.stream_apps.runtime.fit_process import FitError
from semiblind.stream_apps.runtime.guard import alter, in_words
from semiblind.stream_apps.runtime.monitor import Monitor
from semiblind.stream_apps.runtime.ownership import Ownership
from semiblind.stream_apps.runtime.scopes import Partition, Scope
from semiblind.stream_apps.runtime.settings import WorkerSettings

log = logging.getLogger(__name__)

RunFit = Callable[[Callable[[], Arrays], float], Awaitable[tuple[Arrays, float]]]
"""Takes the work and its timeout, and gives the model and its CPU seconds, or raises FitError."""

_LOOK_EVERY_S = 0.1
_MIN_REST_S = 0.2
"""Each new model is also saved and announced, which costs the worker itself."""
_ADVANCE_CPU_S = 10.0
"""Pressing fits may run ahead of the share by this much, which routine ones then make up for."""
_RETRY_AFTER_S = 2.0
_FIRST, _GROWN, _ROUTINE = range(3)


class Trainer:
    """Scopes with no model go first, then those that have outgrown theirs, then the rest."""

    def __init__(
        self, run_fit: RunFit, settings: WorkerSettings, ownership: Ownership, monitor: Monitor
    ) -> None:
        self._run_fit, self._settings, self._monitor = run_fit, settings, monitor
        self._ownership, self._rest_until = ownership, 0.0

    async def run(self) -> None:
        """Fit for ever."""
        while True:
            if due := self._next():
                self._monitor.fitting = True
                await self._fit(*due)
                self._monitor.fitting = False
            else:
                crowd = sum(len(each.may_fit) for each in self._ownership.partitions())
                await asyncio.sleep(min(_LOOK_EVERY_S + crowd / 500, 1))

    def _next(self) -> tuple[Partition, Scope, Fit] | None:
        now = time.monotonic()
        owed_s = self._rest_until - now
        if owed_s * self._settings.fit_cpu_share > _ADVANCE_CPU_S:
            return None
        waiting = [
            (rank, scope.fit_after, partition, scope)
            for partition in self._ownership.partitions()
            for scope in partition.may_fit.values()
            if scope.is_whole and scope.fit_after <= now and not scope.is_urgent
            if (rank := _rank(scope)) < _ROUTINE or (owed_s <= 0 and _may_refit(scope, now))
        ]
        for *_, partition, scope in sorted(waiting, key=lambda each: each[:2]):
            try:
                if fit := scope.learner.next_fit():
                    return partition, scope, fit
                del partition.may_fit[scope.name]
            except Exception as error:
                self._fail(partition, scope, in_words(error))
        return None

    async def _fit(self, partition: Partition, scope: Scope, fit: Fit) -> None:
        learner, started, samples = scope.learner, time.monotonic(), scope.samples_added
        try:
            model, cpu_s = await self._run_fit(fit.run, self._settings.fit_timeout_s)
        except FitError as error:
            # A process that was killed cannot say what it used, so all its time counts.
            self._charge(started, time.monotonic() - started)
            return self._fail(partition, scope, str(error))
        self._charge(started, cpu_s)
        if scope.learner is not learner or not self._ownership.serves(partition, scope):
            log.info("the fit for %r is discarded: the scope has moved or changed", scope.name)
            self._monitor.fits["discarded"] += 1
            return None
        scope.fit_after, scope.fitted_samples = time.monotonic(), samples
        try:
            alter(partition, scope, partial(learner.adopt, fit, model))
        except ValueError as error:
            return self._fail(partition, scope, f"its model was refused: {error}")
        scope.pace.model, scope.failed_fits = scope.pace.spent(0, started), 0
        self._monitor.fits["done"] += 1
        return None

    def _fail(self, partition: Partition, scope: Scope, reason: str) -> None:
        log.error("the fit for %r failed: %s. The present model stays", scope.name, reason)
        partition.note(scope.name, "fit_failed", reason=reason)
        self._monitor.fits["failed"] += 1
        scope.fit_after = time.monotonic() + _RETRY_AFTER_S * 2 ** min(scope.failed_fits, 8)
        scope.failed_fits += 1

    def _charge(self, started: float, cpu_s: float) -> None:
        self._monitor.fit_cpu_s += cpu_s
        rested_at = max(self._rest_until, started) + cpu_s / self._settings.fit_cpu_share
        self._rest_until = max(rested_at, time.monotonic() + _MIN_REST_S)


def _rank(scope: Scope) -> int:
    """Only growth by a factor is pressing, so that no scope can stay at the front."""
    if scope.failed_fits:
        return _ROUTINE
    if not scope.learner.version:
        return _FIRST if scope.samples_added >= 1.25 * scope.fitted_samples else _ROUTINE
    return _GROWN if scope.samples_added >= 2 * scope.fitted_samples else _ROUTINE


def _may_refit(scope: Scope, now: float) -> bool:
    return not scope.learner.version or scope.pace.may_refit(now)
