from contextlib import closing

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.settings import Settings
from app.store import Store
from app.store.schema import metadata


def test_the_migrations_build_the_schema_that_the_code_uses(tmp_path):
    with closing(Store(Settings(data_dir=tmp_path))) as store, store.database.reading() as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []
