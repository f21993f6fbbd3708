import subprocess
from contextlib import ExitStack

import pytest

from tests.engines import Engine
from tests.harness import COMMAND, Server, environment


class Cluster:
    """Replicas and workers that share a database and a bucket, and nothing else."""

    def __init__(self, folder, stack, **settings):
        self.folder, self.stack, self.settings = folder, stack, settings

    def replica(self, name, **settings):
        return self.stack.enter_context(Server(self.folder / name, **self.settings, **settings))

    def worker(self, name):
        log, variables = (
            self.folder / f"{name}.log",
            environment(data_dir=self.folder / name, **self.settings),
        )
        worker = Engine(
            [*COMMAND, "worker"], log, lambda: "waiting" in log.read_text(), env=variables
        )
        return self.stack.enter_context(worker)

    def run(self, *arguments):
        variables = environment(**self.settings)
        return subprocess.run([*COMMAND, *arguments], env=variables, capture_output=True, text=True)


@pytest.fixture
def cluster(postgres, s3, tmp_path):
    with ExitStack() as stack:
        shared = {"database_url": postgres.new_database(), "storage_url": s3.new_prefix()}
        yield Cluster(tmp_path, stack, **shared, open_admin=True, lease_seconds=2)
