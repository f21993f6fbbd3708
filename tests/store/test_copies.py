"""A restored or cloned database that shares its files with the original removes none of them."""

import shutil
import subprocess
from contextlib import ExitStack, closing
from datetime import timedelta

import pytest

from separatrix.app.errors import DamagedError
from separatrix.app.settings import Settings
from separatrix.app.store.copying import copy_store
from separatrix.app.store.store import Store
from separatrix.schemas.records import TableSummary
from tests.harness import eventually
from tests.store.test_store import add_blob
from tests.sweeps import sampled

SUMMARY = TableSummary(
    rows=1, columns=[], target=None, target_candidates=[], reading={}, warnings=[]
)


@pytest.fixture
def open_store():
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(closing(Store(Settings(**settings))))


def add_table(store, name):
    with store.scratch.as_file(name.encode()) as file:
        return store.datasets.add(name, file, SUMMARY).blob


def sweep(store):
    store.sweep_local()
    store.blobs.sweep_bucket(grace=timedelta(0))


def is_stored(store, blob, place):
    if place.get("storage_url"):
        (place["data_dir"] / "cache" / blob.key).unlink(missing_ok=True)
    try:
        return store.blobs.fetch(blob, "it").exists()
    except DamagedError:
        return False


def restore(postgres, source, destination):
    dump = subprocess.check_output([postgres.programs / "pg_dump", "-Fc", source])
    command = [postgres.programs / "pg_restore", "--clean", "--if-exists", "-d", destination]
    subprocess.run(command, input=dump, check=True)
    return destination


@pytest.mark.exhaustive
@pytest.mark.parametrize("how", sampled("dump", "dump, one folder", "template", "SQLite", "copy"))
def test_a_clone_removes_only_its_own_files(how, open_store, postgres, s3, tmp_path, caplog):
    place = {"data_dir": tmp_path / "production"}
    if how != "dump, one folder":
        place["storage_url"] = s3.new_prefix()
    if how != "SQLite":
        place["database_url"] = url = postgres.new_database()
    production = open_store(**place)
    inherited, uploading = add_table(production, "old"), add_blob(production)
    production.database.close()

    elsewhere = place | {"data_dir": tmp_path / "staging"} if "storage_url" in place else {**place}
    if how == "SQLite":
        shutil.copytree(place["data_dir"], elsewhere["data_dir"])
    elif how == "template":
        elsewhere["database_url"] = postgres.new_database(template=url)
    elif how == "copy":
        elsewhere["database_url"] = postgres.new_database()
        copy_store(Settings(**place), backup := Settings(data_dir=tmp_path / "backup"))
        copy_store(backup, Settings(**elsewhere))
    else:
        elsewhere["database_url"] = restore(postgres, url, postgres.new_database())
    newer, staging = add_table(production, "new"), open_store(**elsewhere)
    own = add_table(staging, "own")
    assert is_stored(staging, inherited, elsewhere)

    for name in ("old", "own"):
        staging.datasets.delete(name)
    sweep(staging)  # Production has not swept since it was cloned, so it goes unnoticed.
    assert all(is_stored(production, blob, place) for blob in (inherited, uploading, newer))
    assert not is_stored(staging, own, elsewhere)
    assert ("this database is a copy" in caplog.text) == (how != "copy")

    theirs = add_table(staging, "theirs")
    production.datasets.delete("old")
    sweep(production)
    assert is_stored(staging, theirs, elsewhere)
    # In a bucket, it has noticed the clone, which may still need them.
    kept = [is_stored(production, blob, place) for blob in (inherited, uploading)]
    assert kept == ["storage_url" in place] * 2


def test_copies_from_a_disk_snapshot_notice_each_other(
    open_store, s3, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr("separatrix.app.store.store.name_of_copy", lambda *_: "alike")
    places = [
        {"data_dir": tmp_path / name, "storage_url": url}
        for url in [s3.new_prefix()]
        for name in "ab"
    ]
    original = open_store(**places[0])
    tables = [add_table(original, name) for name in "ab"]
    original.database.close()
    shutil.copytree(*(place["data_dir"] for place in places))
    stores = [original, open_store(**places[1])]
    for store, name in zip(stores, "ab", strict=True):
        store.datasets.delete(name)
    stores[1].blobs.sweep_bucket(grace=timedelta(seconds=30))  # It is too new to know.
    for store in stores * 2:
        sweep(store)
    assert all(is_stored(original, blob, places[0]) for blob in tables)
    assert caplog.text.count("another copy of this database") == 2

    monkeypatch.setattr("separatrix.app.store.heartbeats.LIFETIME", timedelta(0))
    eventually(lambda: sweep(original) or not is_stored(original, tables[0], places[0]))
    assert is_stored(original, tables[1], places[0])


def test_a_restored_database_takes_over_its_files_when_told_to(open_store, postgres, s3, tmp_path):
    url = postgres.new_database()
    place = {"data_dir": tmp_path, "database_url": url, "storage_url": s3.new_prefix()}
    blob = add_table(open_store(**place), "old")
    restore(postgres, url, url)
    restored = open_store(**place)
    restored.datasets.delete("old")
    sweep(restored)
    assert is_stored(restored, blob, place)

    postgres.execute("UPDATE files SET owner = NULL", url)
    sweep(open_store(**place))
    assert not is_stored(restored, blob, place)


def test_an_older_sqlite_file_put_back_leaves_the_newer_files(open_store, tmp_path):
    place, file = {"data_dir": tmp_path}, tmp_path / "separatrix.db"
    store = open_store(**place)
    store.database.close()
    older, newer = file.read_bytes(), add_table(store, "new")
    store.database.close()
    file.write_bytes(older)
    restored = open_store(**place)
    sweep(restored)
    assert restored.datasets.page(10, 0) == ([], 0)
    assert is_stored(restored, newer, place)
