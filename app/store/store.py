"""What the service keeps: a database that says what exists, and the files that it points to."""

from sqlalchemy import select

from separatrix.app.errors import StartupError
from separatrix.app.settings import Settings
from separatrix.app.store.blobs import OwnedBlobs
from separatrix.app.store.corrections import CorrectedLabels
from separatrix.app.store.database import Database
from separatrix.app.store.datasets import Datasets
from separatrix.app.store.engines import name_of_copy
from separatrix.app.store.evaluations import Evaluations
from separatrix.app.store.files import FileList
from separatrix.app.store.jobs import Jobs
from separatrix.app.store.registry import Registry
from separatrix.app.store.reserve import using_reserve
from separatrix.app.store.schema import identity
from separatrix.app.store.scratch import Scratch
from separatrix.app.store.stamp import Stamp
from separatrix.app.store.traffic import Traffic

SWEEP_SECONDS = 60


class Store:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        folder = settings.data_dir.absolute()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with using_reserve(settings):
                self.stamp = Stamp(folder / "stamp")
                self.database = Database(settings)
                with self.database.reading() as connection:
                    prefix = connection.execute(select(identity)).scalar_one()
                    owner = name_of_copy(connection, settings)
                self.blobs = OwnedBlobs(settings, prefix, FileList(self.database, owner))
                self.scratch = Scratch(settings)
        except OSError as error:
            raise StartupError(f"cannot use the data folder {folder}: {error.strerror}") from None
        self.registry = Registry(self.database, self.stamp)
        self.datasets = Datasets(self.database, self.blobs)
        self.corrections = CorrectedLabels(self.database)
        self.evaluations = Evaluations(self.database)
        self.traffic = Traffic(self.database)
        self.jobs = Jobs(self.database, self.registry, settings)

    def sweep_local(self) -> None:
        """Remove what deletions and crashes have left behind on this host."""
        with using_reserve(self._settings):  # So that what is freed refills it first.
            self.scratch.sweep(self.jobs.parsed_tables())
            self.blobs.sweep_folder()

    def sweep(self) -> None:
        """The same, in the bucket too."""
        self.sweep_local()
        self.blobs.sweep_bucket()

    def close(self) -> None:
        self.database.close()
        self.stamp.close()
        self.scratch.close()
