"""What the service keeps: a database that says what exists, and the files that it points to."""

from sqlalchemy import select

from app.errors import StartupError
from app.settings import Settings
from app.store.blobs import Blobs
from app.store.database import Database
from app.store.datasets import Datasets
from app.store.evaluations import Evaluations
from app.store.jobs import Jobs
from app.store.registry import Registry
from app.store.releases import Releases
from app.store.schema import datasets, identity, versions
from app.store.scratch import Scratch
from app.store.stamp import Stamp
from app.store.traffic import Traffic

SWEEP_SECONDS = 60


class Store:
    def __init__(self, settings: Settings) -> None:
        folder = settings.data_dir.absolute()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self.stamp = Stamp(folder / "stamp")
            self.database = Database(settings)
            with self.database.reading() as connection:
                self.blobs = Blobs(settings, connection.execute(select(identity)).scalar_one())
            self.scratch = Scratch(settings)
        except OSError as error:
            raise StartupError(f"cannot use the data folder {folder}: {error.strerror}") from None
        self.registry = Registry(self.database, self.stamp)
        self.releases = Releases(self.registry)
        self.datasets = Datasets(self.database, self.blobs)
        self.evaluations = Evaluations(self.database)
        self.traffic = Traffic(self.database)
        self.jobs = Jobs(self.database, self.registry, settings)

    def sweep_local(self) -> None:
        """Remove what deletions and crashes have left behind on this host."""
        self.scratch.sweep(self.jobs.parsed_tables())
        self.blobs.sweep(self.referenced_keys)

    def sweep(self) -> None:
        """The same, in the bucket too."""
        self.sweep_local()
        self.blobs.sweep_bucket(self.referenced_keys)

    def referenced_keys(self) -> set[str]:
        with self.database.reading() as connection:
            keys = select(versions.c.blob_key).union(select(datasets.c.blob_key))
            return set(connection.scalars(keys))

    def close(self) -> None:
        self.database.close()
        self.stamp.close()
        self.scratch.close()
