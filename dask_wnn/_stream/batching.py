"""Group a stream's elements into batches, and keep track of where rows came from."""

from typing import Any, NamedTuple

from .._data.containers import take_rows
from .records import Fields, Part, join_parts, read_labelled


class Piece(NamedTuple):
    """What a batch holds of one element. It is learned, or set aside, as a whole.

    ``element`` is None if this is only some of it. ``metadata`` goes with an
    element's last piece, and ``error`` says why an element could not be read.
    """

    element: Any
    parts: list[Part]
    metadata: list
    error: Exception | None = None

    def as_batch(self) -> Any:
        """Give what the user is handed if this is set aside."""
        is_whole = self.element is not None or not self.parts
        return self.element if is_whole else join_parts(self.parts).arguments()


def join_pieces(pieces: list[Piece]) -> tuple:
    """Give a batch as the arguments of the learner's ``update``."""
    return join_parts([part for piece in pieces for part in piece.parts]).arguments()


class Batcher:
    """Cut rows into batches of ``size``; without one, each element is a batch.

    Every element comes out in order, even an empty or unreadable one, because
    acknowledging it early would acknowledge the rows that wait before it.
    """

    def __init__(self, fields: Fields, size: int | None) -> None:
        self.fields, self.size = fields, size
        self._waiting: list[Piece] = []
        self.n_waiting = 0

    def add(self, element: Any, metadata: list) -> list[list[Piece]]:
        """Take an element, and give the batches that it completes."""
        try:
            parts = read_labelled(element, self.fields)
            is_whole = self.size is None and len(parts) == 1
            if not is_whole and any(part.is_lazy for part in parts):
                return self.flush() + _one_by_one(element, parts, metadata)
            if self.size is None or not parts:
                return self._pass_on(Piece(element, parts, []), metadata)
            return self._fill(element, parts, metadata, self.size)
        except Exception as error:
            return self._pass_on(Piece(element, [], [], error), metadata)

    def flush(self) -> list[list[Piece]]:
        """Give the rows that wait, as a short batch."""
        batch, self._waiting, self.n_waiting = self._waiting, [], 0
        return [batch] if batch else []

    def _pass_on(self, piece: Piece, metadata: list) -> list[list[Piece]]:
        holder = self._waiting[-1] if self._waiting else piece
        holder.metadata.extend(metadata)
        return [[piece]]

    def _fill(
        self, element: Any, parts: list[Part], metadata: list, size: int
    ) -> list[list[Piece]]:
        n_rows, start, batches = sum(len(part.y) for part in parts), 0, []
        is_whole = self.n_waiting + n_rows <= size
        joined = () if is_whole else join_parts(parts).arguments()
        while start < n_rows:
            rows = slice(start, min(n_rows, start + size - self.n_waiting))
            marks = list(metadata) if rows.stop == n_rows else []
            if is_whole:
                self._waiting.append(Piece(element, parts, marks))
            else:
                part = Part(*(take_rows(values, rows) for values in joined))
                self._waiting.append(Piece(None, [part], marks))
            self.n_waiting += rows.stop - start
            start = rows.stop
            if self.n_waiting == size:
                batches += self.flush()
        return batches


def _one_by_one(element: Any, parts: list[Part], metadata: list) -> list[list[Piece]]:
    """Make a batch of each part: Dask collections are never cut or joined."""
    whole = element if len(parts) == 1 else None
    pieces = [Piece(whole, [part], []) for part in parts]
    pieces[-1].metadata.extend(metadata)
    return [[piece] for piece in pieces]
