"""Counts what went in and what came out, from the public topics alone."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise

APPS = {
    "decoupling": ("decoupling.reports", "decoupling.decisions", "cluster", "measure_next"),
    "beams": ("beams.requests", "beams.candidates", "site", "sweep"),
}


@dataclass
class Balance:
    inputs: int
    answers: int
    dead_letters: int
    duplicates: int
    lost: int
    recovery_s: float
    """The longest that any scope went without an answer."""


class Ledger:
    def __init__(self, plain, app):
        self.plain = plain
        self.input_topic, self.answer_topic, self.scope_field, self.ask_field = APPS[app]

    def answers(self):
        return self.plain.read(self.answer_topic)

    def answered_since(self, moment):
        """The scopes that have had an answer since a Unix time."""
        return {a[self.scope_field] for a in self.answers() if a["decided_at"] > moment}

    def snapshots(self):
        """The latest of each scope."""
        return {m["scope"]: m for m in self.plain.read("metrics") if m["kind"] == "snapshot"}

    def balance(self):
        inputs = {message["id"] for message in self.plain.read_to_end(self.input_topic)}
        answers = self.plain.read_to_end(self.answer_topic)
        letters = self.plain.read_to_end("dead-letters")
        counts = Counter(answer["id"] for answer in answers)
        unanswered = inputs - counts.keys()
        refused = {i for i in unanswered if any(f'"{i}"' in (d["value"] or "") for d in letters)}
        times = defaultdict(list)
        for answer in answers:
            times[answer[self.scope_field]].append(answer["decided_at"])
        gaps = [b - a for each in times.values() for a, b in pairwise(sorted(each))]
        return Balance(
            inputs=len(inputs),
            answers=len(answers),
            dead_letters=len(letters),
            duplicates=len(answers) - len(counts),
            lost=len(unanswered - refused),
            recovery_s=max(gaps, default=0.0),
        )
