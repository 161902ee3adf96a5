"""The faults. Each waits only for what it needs, so their after-effects overlap."""

import signal
import time

from tests.chaos.customer import Outage
from tests.support.brokers import elect_preferred_leaders, wait_until_in_sync
from tests.support.system import until

PARTITIONS = 6
MOST_WORKERS = 3
# Rings that hold all that is sent, so that every sample can be counted, and small models.
OPTIONS = {
    "decoupling": ["--training-samples=50", "--max-samples=5000"],
    "beams": ["--warmup-sweeps=40", "--sweep-samples=5000", "--trees=3", "--max-leaves=32"],
}
WEIGHTS = {
    "kill_worker": 17,
    "freeze_worker": 17,
    "join": 18,
    "stop_worker": 12,
    "kill_broker": 8,
    "freeze_broker": 10,
    "rolling_restart": 3,
    "elect_leaders": 30,
    "open_transaction": 6,
}
OF_BROKERS = {"kill_broker", "freeze_broker", "rolling_restart", "elect_leaders"}


class Mischief:
    def __init__(self, cluster, system, customers, rng):
        self.workers = {app: [] for app in customers}
        self._cluster, self._system, self._customers, self._rng = cluster, system, customers, rng
        self._leaders_moved = False

    def strike(self):
        """One fault, and its name. None is drawn that could do nothing."""
        app = self._rng.choice(sorted(self.workers))
        useless = {
            "elect_leaders": not self._leaders_moved,
            "join": len(self.workers[app]) == MOST_WORKERS,
        }
        weights = {name: weight for name, weight in WEIGHTS.items() if not useless.get(name)}
        [name] = self._rng.choices(list(weights), list(weights.values()))
        start = time.time()
        getattr(self, name)(app)
        for customer in self._customers.values() if name in OF_BROKERS else ():
            customer.broker_troubles.append((start, time.time()))
        return name, app

    def settle(self, app):
        """Until the app's workers are healthy, and together have each partition once."""

        def shared_out():
            for worker in self.workers[app]:
                assert worker.poll() is None, f"a worker has ended by itself:\n{worker.log}"
            healths = [worker.health() for worker in self.workers[app]]
            owned = sorted(number for health in healths for number in health["partitions"])
            is_ok = all(health["status"] == "ok" and health["partitions"] for health in healths)
            return is_ok and owned == list(range(PARTITIONS)) and healths

        return until(shared_out, 120, f"the workers of {app} to settle")

    def join(self, app):
        options = "--http-port=0", "--fit-cpu-share=0.02", *OPTIONS[app]
        self.workers[app].append(self._system.start("run", app, *options))

    def stop_worker(self, app):
        # A worker that cannot save in 8 s gives up, which would amount to a kill.
        wait_until_in_sync(self._cluster)
        worker, _ = self._victim(app)
        worker.terminate()
        assert worker.wait(30) == 0, worker.log
        self._replace(app, worker)

    def kill_worker(self, app):
        worker, partitions = self._victim(app)
        worker.kill()
        self._customers[app].outages.append(Outage(partitions, time.time(), time.time()))
        self._replace(app, worker)

    def freeze_worker(self, app):
        (worker, partitions), start = self._victim(app), time.time()
        worker.send_signal(signal.SIGSTOP)
        time.sleep(self._rng.choice([2, 5.5, 7, 10]))
        worker.send_signal(signal.SIGCONT)
        self._customers[app].outages.append(Outage(partitions, start, time.time()))
        # It needs a moment to find out what it has lost.
        time.sleep(1)

    def open_transaction(self, app):
        wait_until_in_sync(self._cluster)
        self._customers[app].open_transaction(self._rng.choice([3, 13]))

    def kill_broker(self, _):
        broker = self._sound_broker()
        broker.kill()
        time.sleep(self._rng.uniform(0, 4))
        broker.start()
        self._leaders_moved = True

    def freeze_broker(self, _):
        broker, seconds = self._sound_broker(), self._rng.choice([3, 7, 13, 18])
        broker.freeze()
        time.sleep(seconds)
        broker.thaw()
        self._leaders_moved |= seconds > 10

    def rolling_restart(self, _):
        for broker in self._cluster.brokers:
            wait_until_in_sync(self._cluster)
            broker.stop()
            broker.start()
        self._leaders_moved = True

    def elect_leaders(self, _):
        wait_until_in_sync(self._cluster)
        elect_preferred_leaders(self._cluster)
        self._leaders_moved = False

    def _sound_broker(self):
        wait_until_in_sync(self._cluster)
        return self._rng.choice(self._cluster.brokers)

    def _victim(self, app):
        healths, at = self.settle(app), self._rng.randrange(len(self.workers[app]))
        return self.workers[app][at], healths[at]["partitions"]

    def _replace(self, app, worker):
        self.workers[app].remove(worker)
        if len(self.workers[app]) < 2:
            self.join(app)
