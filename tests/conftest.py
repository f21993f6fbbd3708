import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.harness")

from tests.harness import ADMIN_KEY, PREDICT_KEY, Server  # noqa: E402

pytest_plugins = ["tests.engines"]


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the endurance tests at full length")
    parser.addoption("--no-skips", action="store_true", help="count a missing tool as a failure")
    parser.addoption("--exhaustive", action="store_true", help="add the sweeps of seeds and files")


def pytest_collection_modifyitems(config, items):
    if not (config.getoption("--exhaustive") or config.getoption("--long")):
        sweeps = [item for item in items if item.get_closest_marker("exhaustive")]
        config.hook.pytest_deselected(items=sweeps)
        items[:] = [item for item in items if not item.get_closest_marker("exhaustive")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    unavoidable = ("SEPARATRIX_TEST_DATA", "SCIPY_ARRAY_API", "Hugging Face hub")
    excused = hasattr(report, "wasxfail") or any(r in str(report.longrepr) for r in unavoidable)
    if report.skipped and item.config.getoption("--no-skips") and not excused:
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def long(request):
    return request.config.getoption("--long")


@pytest.fixture(scope="session")
def exhaustive(request):
    return request.config.getoption("--exhaustive")


@pytest.fixture(scope="session")
def shared_data():
    folder = os.environ.get("SEPARATRIX_TEST_DATA")
    if not folder:
        pytest.skip("set SEPARATRIX_TEST_DATA to the folder of public data files")
    return Path(folder)


@pytest.fixture(scope="session")
def first_start(tmp_path_factory):
    """A data folder as the first start leaves it, to copy instead of training again."""
    with Server(tmp_path_factory.mktemp("first") / "data") as server:
        return server.data_dir


@pytest.fixture(scope="session")
def new_server(first_start, tmp_path_factory):
    """Makes a server with the given settings and a data folder of its own, for `with`."""
    return lambda **settings: Server(
        shutil.copytree(first_start, tmp_path_factory.mktemp("server") / "data"), **settings
    )


@pytest.fixture(scope="session")
def server(new_server):
    """Shared by many tests: train under names of your own, and leave softmax and svm alone."""
    with new_server() as running:
        yield running


@pytest.fixture(scope="session")
def keyed(new_server):
    """A shared server that asks for keys. Change nothing on it."""
    with new_server(admin_key=ADMIN_KEY, predict_key=PREDICT_KEY) as running:
        yield running


@pytest.fixture
def start_server(first_start, tmp_path):
    """Starts a server of the test's own with the given settings. All share one data folder."""
    folder = shutil.copytree(first_start, tmp_path / "data")
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(Server(folder, **settings))
