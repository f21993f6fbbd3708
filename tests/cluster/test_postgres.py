"""PostgreSQL as it is found: behind a pooler, or with another application in it."""

from contextlib import closing

import pytest

from separatrix.app.errors import StartupError
from separatrix.app.settings import Settings
from separatrix.app.store.store import Store
from tests.engines import PASSWORD
from tests.harness import ok


@pytest.mark.exhaustive
def test_a_replica_works_through_a_transaction_pool(cluster, pgbouncer, postgres):
    cluster.settings["database_url"] = pgbouncer
    replica = cluster.replica("a")
    for _ in range(10):  # The driver would prepare a statement at its sixth use.
        ok(replica.put("/models/svm/live", json={"version": 1}))
    assert replica.delete("/models/svm").status_code == 204
    assert replica.probabilities()
    assert "WARNING" not in replica.log

    assert postgres.execute("TABLE pg_prepared_statements", pgbouncer).fetchall() == []
    timeout = "SHOW idle_in_transaction_session_timeout"
    assert postgres.execute(timeout, pgbouncer).fetchone() == ("0",)
    with closing(Store(Settings(data_dir=cluster.folder / "b", database_url=pgbouncer))) as store:
        for transaction in (store.database.reading, store.database.writing):
            with transaction() as connection:
                assert connection.exec_driver_sql(timeout).scalar() == "30s"


@pytest.mark.parametrize(
    ("table", "value"),
    [*[("alembic_version", each) for each in ("ae1027a6acf", "0001", "0002")], ("jobs", "")],
)
def test_another_applications_tables_are_named_and_left_alone(postgres, tmp_path, table, value):
    url = postgres.new_database()
    postgres.execute(f"CREATE TABLE {table} AS SELECT '{value}' AS version_num", url)
    with pytest.raises(StartupError, match=rf"another application's tables \({table}\)"):
        Store(Settings(data_dir=tmp_path, database_url=url))

    role = url.rpartition("/")[2]  # One with no privilege but its schema.
    postgres.execute(f"CREATE USER {role} PASSWORD '{PASSWORD}'", url)
    postgres.execute(f"CREATE SCHEMA separatrix AUTHORIZATION {role}", url)
    own_schema = f"{url.replace('tester', role)}?options=-csearch_path%3Dseparatrix"
    with closing(Store(Settings(data_dir=tmp_path, database_url=own_schema))) as store:
        assert store.jobs.first_is_needed()
    assert postgres.execute(f"TABLE {table}", url).fetchall() == [(value,)]
