"""A table on disk that is whole after each write, so that a crash loses only the latest rows."""

import csv
import gzip
import io
import os
from collections.abc import Iterable
from itertools import chain, count, islice
from pathlib import Path

from semiblind.contracts.limits import MAX_BEAMS
from semiblind.errors import UserError
from semiblind.measurements.files.notation import protect
from semiblind.measurements.files.sources import MAX_FILE_BYTES
from semiblind.measurements.saving.formats import write_anew
from semiblind.measurements.tables.messages import Cells
from semiblind.measurements.tables.sparse import MAX_VALUES

_NAMES = ("serving_beam", "neighbour_", "ID_")
"""How the columns start that name a beam or an AP."""


class GrowingTable:
    """CSV or TSV, gzipped or not. The file is made with the first row."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path, self.rows = path, 0
        self.limit: str | None = None
        """The reader's limit that the next row would have passed. No more are taken then."""
        self._overwrite, self._is_packed = overwrite, path.suffix.lower() == ".gz"
        self._separator = "\t" if path.name.lower().endswith((".tsv", ".tsv.gz")) else ","
        self._columns: dict[str, object] = {}
        self._names: set[object] = set()
        self._waiting: list[Cells] = []
        self._bytes = self._width_on_disk = 0

    def add(self, row: Cells) -> None:
        """Holds it until the next `flush`."""
        columns = self._columns | row
        names = (cell for name, cell in row.items() if name.startswith(_NAMES))
        self._names.update(name for name in names if isinstance(name, str))
        self._bytes += len(repr(list(row.values())).encode())
        cells = (self.rows + 2) * len(columns)
        limits = {
            f"{MAX_BEAMS:,} beams or APs": len(self._names) > MAX_BEAMS,
            f"{MAX_VALUES:,} values": cells > MAX_VALUES,
            f"{MAX_FILE_BYTES // 2**20} MiB": self._bytes + cells > MAX_FILE_BYTES,
        }
        self.limit = self.limit or next((name for name, is_past in limits.items() if is_past), None)
        if not self.limit:
            self._columns, self.rows = columns, self.rows + 1
            self._waiting.append(row)

    def flush(self) -> None:
        """Under a numbered name, if another program has made the file meanwhile."""
        if not self._waiting:
            return
        if not self._width_on_disk and not self._overwrite:
            numbered = (self.path.with_name(f"{number}-{self.path.name}") for number in count(2))
            self.path = next(path for path in chain([self.path], numbered) if not path.exists())
        if len(self._columns) > self._width_on_disk:
            write_anew(self.path, self._widen)
            self._width_on_disk = len(self._columns)
        rows, self._waiting = self._waiting, []
        cells = (map(row.get, self._columns) for row in rows)
        self._append([protect(c) if isinstance(c, str) else c for c in row] for row in cells)

    def _widen(self, draft: Path) -> None:
        """The rows so far under the longer header, which only a longer list of levels needs."""
        opener = gzip.open if self._is_packed else open
        padding = [""] * (len(self._columns) - self._width_on_disk)
        with opener(draft, "wt", encoding="utf-8", newline="") as new:
            writer = csv.writer(new, delimiter=self._separator)
            writer.writerow(self._columns)
            if self._width_on_disk:
                with opener(self.path, "rt", encoding="utf-8", newline="") as old:
                    rows = islice(csv.reader(old, delimiter=self._separator), 1, None)
                    writer.writerows(row + padding for row in rows)

    def _append(self, rows: Iterable[list[str | float | None]]) -> None:
        """In one write, which is taken back if the disk has no room for all of it."""
        csv.writer(text := io.StringIO(), delimiter=self._separator).writerows(rows)
        data = text.getvalue().encode()
        data = gzip.compress(data) if self._is_packed else data
        try:
            with self.path.open("r+b", buffering=0) as file:
                end = file.seek(0, os.SEEK_END)
                if file.write(data) < len(data):
                    file.truncate(end)
                    raise UserError(f"cannot write more to {self.path}: there is no room")
                os.fsync(file.fileno())
        except OSError as error:
            raise UserError(f"cannot write more to {self.path}: {error.strerror}") from error
