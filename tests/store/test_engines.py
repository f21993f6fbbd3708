"""What the store asks of SQLite, PostgreSQL, S3 and the disk, and how it migrates on each."""

import shutil
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlalchemy import MetaData, create_engine, delete, insert, select

from separatrix.app.errors import StartupError
from separatrix.app.settings import Settings
from separatrix.app.store.copying import copy_store
from separatrix.app.store.database import Database
from separatrix.app.store.engines import open_engine
from separatrix.app.store.store import Store
from separatrix.app.store.tables import files_of
from separatrix.models.tables.limits import Limits

FIXTURES = Path(__file__).parents[1] / "fixtures"


def dump(file):
    with closing(sqlite3.connect(file)) as database:
        return list(database.iterdump())


def contents(settings):
    """Every version, and every data set once it has been read from its file."""
    with closing(Store(settings)) as store:
        found = [store.registry.detail(m.name) for m in store.registry.page(100, 0)[0]]
        for dataset in store.datasets.page(100, 0)[0]:
            stored = store.datasets.revision(dataset.name)
            assert files_of(stored, store.blobs).read(Limits()).n_rows == dataset.rows
            assert stored.sha256 == dataset.sha256
            found.append(store.datasets.get(dataset.name))
        return found


@pytest.mark.parametrize("number", [1, 2])
def test_sqlite_is_copied_before_it_is_migrated(number, tmp_path):
    folder = shutil.copytree(FIXTURES / f"format-{number}", tmp_path / "data")
    before = dump(folder / "separatrix.db")
    assert contents(Settings(data_dir=folder))
    assert dump(folder / f"separatrix-000{number}.db") == before != dump(folder / "separatrix.db")


@pytest.mark.parametrize("number", [1, 2])
def test_postgresql_migrates_as_sqlite_does(number, postgres, tmp_path, monkeypatch):
    here, there = (shutil.copytree(FIXTURES / f"format-{number}", tmp_path / n) for n in "ab")
    shared = Settings(data_dir=there, database_url=postgres.new_database())
    with monkeypatch.context() as patch:
        patch.setattr("separatrix.app.store.database.REVISION", f"000{number}")
        old = Database(shared)
    released, source = MetaData(), create_engine(f"sqlite:///{there}/separatrix.db")
    with closing(old), old.writing() as connection, source.connect() as fixture:
        released.reflect(connection)
        for table in released.sorted_tables:
            connection.execute(delete(table))
            for row in fixture.execute(select(table)):
                values = {name: value for name, value in row._asdict().items() if value is not None}
                connection.execute(insert(table).values(values))
    source.dispose()
    assert contents(shared) == contents(Settings(data_dir=here))


def test_an_old_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StartupError, match=r"needs 3\.35"):
        Store(Settings(data_dir=tmp_path))


def test_a_network_folder_is_refused_unless_allowed_or_a_backup(tmp_path, monkeypatch):
    kinds = {"/": "ext4", tmp_path / "share": "nfs4", tmp_path / "share/disk": "xfs"}
    mounts = [SimpleNamespace(mountpoint=str(at), fstype=kind) for at, kind in kinds.items()]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: mounts)
    with pytest.raises(StartupError, match=r"\(nfs4\).*SEPARATRIX_ALLOW_NETWORK_FOLDER"):
        Store(Settings(data_dir=tmp_path / "share/data"))
    Store(Settings(data_dir=tmp_path / "share/data", allow_network_folder=True)).close()
    for local in ("share/disk/data", "shared"):
        Store(settings := Settings(data_dir=tmp_path / local)).close()
    assert copy_store(settings, settings.embedded(tmp_path / "share/backup")) == 0


@pytest.mark.parametrize(("query", "seconds"), [("", "3"), ("?connect_timeout=17", "17")])
def test_the_urls_connect_timeout_is_obeyed(postgres, query, seconds):
    engine = open_engine(Settings(database_url=postgres.new_database() + query))
    with engine.connect() as connection:
        used = connection.connection.driver_connection.info.get_parameters()
    engine.dispose()
    assert used["connect_timeout"] == seconds


def test_deleting_needs_no_bulk_delete():
    pytest.importorskip("obstore")
    from separatrix.app.store.bucket import Bucket

    deleted = []

    class OnlySingleDeletes(BaseHTTPRequestHandler):
        def do_DELETE(self):
            deleted.append(self.path)
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), OnlySingleDeletes) as store:
        threading.Thread(target=store.serve_forever, args=[0.02], daemon=True).start()
        try:
            endpoint = f"http://127.0.0.1:{store.server_port}"
            Bucket(f"s3://key:secret@models/own?endpoint={endpoint}&region=local").delete("file")
        finally:
            store.shutdown()
    assert deleted == ["/models/own/file"]
