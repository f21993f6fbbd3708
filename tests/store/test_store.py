"""The store by itself, on both back ends."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import timedelta
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, insert, select

from separatrix.app.errors import BusyError, ConflictError, DamagedError, NotFoundError
from separatrix.app.releases.gate import Proposal
from separatrix.app.releases.promoting import NewVersion, Releases, publish
from separatrix.app.settings import Settings
from separatrix.app.store.database import now
from separatrix.app.store.jobs import LeaseLostError
from separatrix.app.store.registry import change_model
from separatrix.app.store.schema import metadata, traffic
from separatrix.app.store.store import Store
from separatrix.schemas.records import Canary, JobProgress, TableSummary
from tests.harness import eventually

SPEC = {"plans": [{"name": "m"}], "data": {"name": "table"}}


@pytest.fixture(params=["embedded", "shared"])
def open_store(request, tmp_path):
    shared = {}
    if request.param == "shared":
        shared["database_url"] = request.getfixturevalue("postgres").new_database()
        shared["storage_url"] = request.getfixturevalue("s3").new_prefix()
    with ExitStack() as stack:

        def opener(host="a", **settings):
            folder = tmp_path / (host if shared else "data")
            return stack.enter_context(
                closing(Store(Settings(data_dir=folder, **shared, **settings)))
            )

        yield opener


@pytest.fixture(scope="module")
def card(first_start):
    with closing(Store(Settings(data_dir=first_start))) as store:
        return store.registry.version("softmax", 1)


def add_blob(store, content=b"content"):
    with store.scratch.as_file(content) as file, store.blobs.adding([file]) as (blob,):
        return blob


def test_hosts_that_start_together_migrate_to_the_schema_in_the_code(open_store):
    with ThreadPoolExecutor() as threads:
        store, *_ = threads.map(open_store, "ab")
    with store.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_concurrent_writers_get_distinct_numbers_and_single_claims(open_store, card):
    stores = [open_store(host) for host in "ab"] * 5
    new = NewVersion("m", add_blob(stores[0]), Proposal(card))
    submitted = [stores[0].jobs.submit(SPEC) for _ in range(4)]
    with ThreadPoolExecutor(10) as threads:
        assert sorted(threads.map(lambda store: Releases(store.registry).add(new), stores)) == [
            *range(1, 11)
        ]
        leases = list(threads.map(lambda store: store.jobs.claim(), stores))
    assert sorted(lease.job_id for lease in leases if lease) == sorted(submitted)


def test_a_request_that_begins_during_a_deletion_cannot_bring_the_model_back(open_store, card):
    store, other = open_store("a"), open_store("b")
    releases, new = Releases(store.registry), NewVersion("m", add_blob(store), Proposal(card))
    releases.add(new)
    with store.database.writing() as connection:
        change_model(connection, "m", deleted_at=now(connection))
        uncommitted = other.jobs.require_room()
    with pytest.raises(ConflictError, match="was deleted"):
        releases.add(new, uncommitted)
    assert releases.add(new, other.jobs.require_room()) == 2


def test_a_worker_that_lost_its_lease_cannot_publish(open_store, card):
    slow, other = open_store(lease_seconds=0.05), open_store("b")
    job = slow.jobs.submit(SPEC)
    lost, won = slow.jobs.claim(), eventually(other.jobs.claim)
    results = partial(publish, results=[NewVersion("m", add_blob(slow), Proposal(card))])
    with pytest.raises(LeaseLostError):
        slow.jobs.renew(lost, JobProgress(phase="fitting", fraction=0.5))
    with pytest.raises(LeaseLostError):
        slow.jobs.succeed(lost, results)
    assert slow.registry.snapshot().models == {}
    other.jobs.succeed(won, results)
    assert [version.version for version in slow.jobs.get(job).models] == [1]


def test_the_queue_is_bounded_and_old_jobs_are_pruned(open_store):
    jobs = open_store(max_queued_jobs=1, kept_jobs=1).jobs
    for _ in range(3):
        jobs.cancel(jobs.submit(SPEC))
    jobs.submit(SPEC)
    with pytest.raises(BusyError):
        jobs.submit(SPEC)
    assert [job.status for job in jobs.page(None, 10, 0)[0]] == ["queued", "cancelled"]
    with pytest.raises(NotFoundError):
        jobs.get("\0")


def test_releases_and_traffic_are_seen_from_another_host(open_store, card):
    here, there = open_store(), open_store("b")
    blob = add_blob(here)
    for _ in range(3):
        Releases(here.registry).add(NewVersion("m", blob, Proposal(card)))
    before = there.registry.changes()
    Releases(here.registry).roll_back("m")
    Releases(here.registry).release("m", None, Canary(version=3, percent=5))
    release = there.registry.snapshot().models["m"]
    assert (release.in_service(), there.registry.changes()) == ([2, 3], before + 2)
    assert there.blobs.fetch(release.blobs[2], "it").read_bytes() == b"content"

    for store in (here, there):
        store.traffic.add({("m", 1): np.array([1, 2]), ("deleted", 1): np.array([9])})
    assert there.traffic.recent("m", 1, minutes=5).tolist() == [2, 4]
    Releases(here.registry).delete_version("m", 1)
    assert there.traffic.recent("m", 1, minutes=5) is None


def test_a_sweep_removes_only_what_nothing_points_to(open_store):
    store = open_store()
    summary = TableSummary(
        rows=1, columns=[], target=None, target_candidates=[], reading={}, warnings=[]
    )
    with store.scratch.as_file(b"a,b") as file:
        kept = store.datasets.add("table", file, summary).blob
    orphan = add_blob(store)
    job = store.jobs.submit(SPEC)
    with pytest.raises(ConflictError, match=job):
        store.datasets.delete("table")
    store.sweep_local()
    store.blobs.sweep_bucket(grace=timedelta(0))
    assert open_store("b").blobs.fetch(kept, "it").read_bytes() == b"a,b"
    with pytest.raises(DamagedError, match="missing"):
        store.blobs.fetch(orphan, "it")


def test_counts_roll_up_into_days_and_are_kept_for_ninety(open_store, card, monkeypatch):
    store = open_store()
    Releases(store.registry).add(NewVersion("m", add_blob(store), Proposal(card)))
    for hours in range(0, 100 * 24, 6):
        monkeypatch.setattr(
            "separatrix.app.store.traffic.now", lambda _, hours=hours: 3600.0 * hours + 60
        )
        store.traffic.add({("m", 1): np.array([1, 2])})
    windows = [store.traffic.recent("m", 1, 60 * hours).tolist() for hours in (1, 24, 90 * 24)]
    assert windows == [[1, 2], [5, 10], [91 * 4, 91 * 8]]
    with store.database.reading() as connection:
        assert len(connection.execute(select(traffic)).all()) < 100


def test_the_released_database_migrates_with_its_versions(open_store, card, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("separatrix.app.store.database.REVISION", "0001")
        patch.setattr(
            "separatrix.app.store.store.FileList", Mock()
        )  # The release had no such list.
        old = open_store()
    blob, released = add_blob(old), MetaData()
    with old.database.writing() as connection:
        released.reflect(connection)
        model = {"name": "m", "last_version": 1, "changes": 1, "live_version": 1}
        connection.execute(insert(released.tables["models"]).values(**model, previously_live=[]))
        version = {"name": "m", "version": 1, "signature": "s", "created_at": 0, **blob.columns()}
        connection.execute(
            insert(released.tables["versions"]).values(**version, card=card.model_dump(mode="json"))
        )
    store = open_store()
    assert store.registry.version("m", 1).metrics == card.metrics
    assert (
        Releases(store.registry).add(NewVersion("m", blob, Proposal(card)))
        == store.registry.detail("m").live_version
        == 2
    )
    with store.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []

    Releases(store.registry).delete_model("m")
    store.sweep_local()
    store.blobs.sweep_bucket(grace=timedelta(0))
    with pytest.raises(DamagedError, match="missing"):
        store.blobs.fetch(blob, "it")
