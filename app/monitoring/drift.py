"""Counting what is predicted on, and comparing it with the training data."""

import threading
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal

import numpy as np

from separatrix.app.errors import StorageFullError
from separatrix.app.inference.model import ServedModel
from separatrix.app.inference.observation import Observation
from separatrix.app.store.traffic import Traffic
from separatrix.models.arrays import Indices
from separatrix.models.evaluation.drift import Bins, compare
from separatrix.models.wording import listed
from separatrix.schemas.replies import FEWEST_ROWS, BatchDrift, Drift, DriftReport, FeatureDrift

# Should flushing ever stall, the oldest observations are lost and memory stays bounded.
MOST_WAITING = 100_000


class DriftCounter:
    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        self._waiting: deque[Observation] = deque(maxlen=MOST_WAITING)
        self._unsaved: dict[tuple[str, int], Indices] = {}
        self._batches: dict[tuple[str, int], Indices] = {}
        self._flushing = threading.Lock()
        self.record = self._waiting.append

    def flush(self) -> None:
        """Add this worker's counts to the database's. If that is down, they wait."""
        with self._flushing:
            by_version: dict[tuple[str, int], list[Observation]] = {}
            for _ in range(len(self._waiting)):
                seen = self._waiting.popleft()
                by_version.setdefault((seen.name, seen.version), []).append(seen)
            for key, observations in by_version.items():
                self._unsaved[key] = self._unsaved.get(key, 0) + _total(observations)
                alone = (seen for seen in observations if not seen.batched)
                if large := [seen for seen in alone if sum(seen.predicted.values()) >= FEWEST_ROWS]:
                    self._batches[key] = _total(large[-1:])
            if self._unsaved:
                self._traffic.add(self._unsaved, self._batches)
                self._unsaved, self._batches = {}, {}

    def report(self, model: ServedModel, minutes: int) -> DriftReport:
        with suppress(StorageFullError):  # The counts that are stored can still be read.
            self.flush()
        recent = _compared(model.bins, self._traffic.recent(model.name, model.version, minutes))
        batch = None
        if latest := self._traffic.latest_batch(model.name, model.version):
            received = datetime.fromtimestamp(latest[0], UTC)
            batch = BatchDrift(**dict(_compared(model.bins, latest[1])), received_at=received)
            if batch.status == "drift" and datetime.now(UTC) - received < timedelta(
                minutes=minutes
            ):
                recent = _with_batch(recent, batch)
        return DriftReport(
            **dict(recent),
            model=model.name,
            version=model.version,
            minutes=minutes,
            latest_batch=batch,
        )


def _with_batch(recent: Drift, batch: Drift) -> Drift:
    """One bad batch is drift, however many good rows came before it."""
    pairs = zip(
        [*recent.features, recent.predictions], [*batch.features, batch.predictions], strict=True
    )
    for whole, own in pairs:
        whole.drifted |= own.drifted
    drifted = list(dict.fromkeys([*recent.drifted, *batch.drifted]))
    if recent.status != "drift" or drifted != recent.drifted:
        only = f"in the latest batch, of {batch.rows:,} rows, {batch.message}"
        recent.message = f"{recent.message}; {only}" if recent.status == "drift" else only
    return recent.model_copy(update={"status": "drift", "drifted": drifted})


def _compared(bins: Bins, counts: Indices | None) -> Drift:
    recent = [0 * part for part in bins.training] if counts is None else bins.split(counts)
    rows, names, comparisons = int(recent[-1].sum()), [*bins.names, "prediction"], []
    for name, labels, before, after in zip(names, bins.labels, bins.training, recent, strict=True):
        shift = compare(before, after)
        comparisons.append(
            FeatureDrift(
                name=name,
                drifted=bool(after.sum() >= FEWEST_ROWS) and shift.is_drift(len(names)),
                psi=shift.psi,
                p_value=shift.p_value,
                bins=labels,
                training=before.tolist(),
                recent=after.tolist(),
            )
        )
    *features, predictions = comparisons
    drifted = [c.name for c in sorted(features, key=lambda c: -c.psi) if c.drifted]
    moved = [*drifted, *(["the predicted classes"] if predictions.drifted else [])]
    status, message = _verdict(rows, moved)
    return Drift(
        rows=rows,
        status=status,
        message=message,
        drifted=drifted,
        features=features,
        predictions=predictions,
    )


def _total(observations: list[Observation]) -> Indices:
    counted = [seen.rows for seen in observations if not isinstance(seen.rows, tuple)]
    if uncounted := [seen.rows for seen in observations if isinstance(seen.rows, tuple)]:
        raw, classes = map(np.concatenate, zip(*uncounted, strict=True))
        counted.append(observations[0].bins.count(raw, classes))
    return np.asarray(np.sum(counted, axis=0))


def _verdict(
    rows: int, moved: list[str]
) -> tuple[Literal["insufficient_data", "ok", "drift"], str]:
    if rows < FEWEST_ROWS:
        return (
            "insufficient_data",
            f"too little traffic to tell: {rows} rows of {FEWEST_ROWS} needed",
        )
    if moved:
        return "drift", f"recent rows differ from the training data in {listed(moved, 5)}"
    return "ok", f"the {rows:,} recent rows look like the training data"
