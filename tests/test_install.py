"""What a user installs: the lock files, the wheel and the command that it gives."""

import hashlib
import os
import pickle
import re
import shutil
import socket
import subprocess
import sysconfig
import tarfile
import time
import tomllib
import venv
import zipfile
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from separatrix import SVMClassifier
from tests.samples import to_xlsx
from tests.sweeps import sampled

ROOT = Path(__file__).parent.parent
LOCKS = sorted(path.stem for path in (ROOT / "requirements").glob("*.txt"))


def pins(lock):
    """Each (name, version) of a lock file; a name may have one for each Python version."""
    text = (ROOT / "requirements" / f"{lock}.txt").read_text("utf-8")
    return set(re.findall(r"^([\w.-]+)==(\S+)", text, re.MULTILINE))


def is_locked(text, lock):
    wanted = Requirement(text)
    versions = [version for name, version in pins(lock) if name == canonicalize_name(wanted.name)]
    return any(wanted.specifier.contains(version) for version in versions)


def test_locks_cover_what_the_project_declares():
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    project, groups = pyproject["project"], pyproject["dependency-groups"]
    extras = project.get("optional-dependencies", {})
    declared = {
        "build": [pyproject["build-system"]["requires"]],
        "serve": [project["dependencies"]],
        "dev": [project["dependencies"], *extras.values(), groups["test"], groups["lint"]],
        "image": [project["dependencies"], *extras.values()],
        "all": groups.values(),
    }
    unlocked = [
        (lock, text)
        for lock, lists in declared.items()
        for requirements in lists
        for text in requirements
        if isinstance(text, str) and not is_locked(text, lock)
    ]
    assert not unlocked, "run scripts/lock"


@pytest.mark.parametrize("lock", LOCKS)
def test_lock_agrees_with_the_others_and_names_no_index(lock):
    assert pins(lock)
    assert pins(lock) <= pins("all")
    assert "://" not in (ROOT / "requirements" / f"{lock}.txt").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["serve"], "Python 3.11 or newer is needed"), (["srve"], "no lock file")],
)
def test_install_script_says_what_is_missing(tmp_path, arguments, message):
    clone = tmp_path / "a clone"
    for folder in ["scripts", "requirements"]:
        shutil.copytree(ROOT / folder, clone / folder)
    result = subprocess.run(
        [clone / "scripts/install", *arguments],
        env={**os.environ, "PYTHON": str(tmp_path / "absent")},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert message in result.stderr


def empty_wheel(folder, name, version):
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for file, text in {
            "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }.items():
            archive.writestr(f"{name}-{version}.dist-info/{file}", text)
    return path


def test_install_script_keeps_a_pin_when_an_overridden_package_has_a_newer_release(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    empty_wheel(tmp_path, "typer", "2.0")
    digest = hashlib.sha256(empty_wheel(tmp_path, "typer", "1.0").read_bytes()).hexdigest()
    (tmp_path / "requirements").mkdir()
    lock = f"--no-index\n--find-links {tmp_path}\ntyper==1.0 --hash=sha256:{digest}\n"
    (tmp_path / "requirements/serve.txt").write_text(lock)
    # The environment is made here and stamped as ready, since the script would download uv.
    venv.create(tmp_path / ".venv", symlinks=True)
    (tmp_path / ".venv/bin/uv").symlink_to(find_uv_bin())
    stamp = "mkdir .venv/installed-$({ pwd -P; cat requirements/*; } | cksum | cut -d ' ' -f 1)"
    subprocess.run(["sh", "-c", f"{stamp} && scripts/install serve"], cwd=tmp_path, check=True)
    installed = tmp_path.glob(".venv/lib/*/site-packages/*.dist-info")
    assert [path.name for path in installed] == ["typer-1.0.dist-info"]


def build(builder, source, folder):
    (path,) = builder(str(source)).build(directory=str(folder), versions=["standard"])
    return path


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if ".dist-info/" not in name}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build(WheelBuilder, ROOT, tmp_path_factory.mktemp("dist"))


def test_wheel_holds_every_file_under_the_one_name(wheel):
    homes = {"app": "separatrix/", "models": "separatrix/", "separatrix": ""}
    assert contents(wheel) == {
        prefix + path.relative_to(ROOT).as_posix()
        for home, prefix in homes.items()
        for path in (ROOT / home).rglob("[!.]*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def test_the_sdist_builds_the_same_wheel(wheel, tmp_path):
    with tarfile.open(build(SdistBuilder, ROOT, tmp_path)) as archive:
        archive.extractall(tmp_path / "source", filter="data")
    (source,) = (tmp_path / "source").iterdir()
    assert contents(build(WheelBuilder, source, tmp_path)) == contents(wheel)


@pytest.fixture
def installed_command(wheel, tmp_path):
    """`separatrix` in a new environment that borrows this one's dependencies."""
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    install = ["pip", "install", "--quiet", "--offline", "--no-cache", "--no-deps"]
    subprocess.run([find_uv_bin(), *install, "--python", home, wheel], check=True)
    # Python follows no further .pth file from here, so the editable checkout stays out of sight.
    site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(home)}))
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return home / "bin/separatrix"


@pytest.fixture
def client(installed_command, tmp_path):
    """A client of the installed server, started in a project with packages of the same names."""
    project = tmp_path / "another project"
    for package in ["app", "models"]:
        (project / package).mkdir(parents=True)
        (project / package / "__init__.py").write_text("raise SystemExit('the wrong package')")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [installed_command, "serve", "--host", "127.0.0.1", "--port", str(port)]
    with (
        subprocess.Popen(command, cwd=project, env={"PATH": os.defpath}) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
    ):
        try:
            wait_until_ready(server, client)
            yield client
        finally:
            server.terminate()


def wait_until_ready(server, client):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if client.get("/ready").is_success:
                return
        time.sleep(0.1)
    pytest.fail(f"the server never became ready (exit status {server.returncode})")


def test_installed_command_trains_and_predicts_beside_namesake_packages(client):
    job = client.post("/train", json={"algorithm": "softmax"}).json()
    assert job["status"] == "succeeded"
    answer = client.post("/predict", json={"features": [5.1, 3.5, 1.4, 0.2]}).json()
    assert (answer["version"], answer["predictions"]) == (2, ["setosa"])
    assert client.get("/docs").is_success


IN_ANOTHER_PROJECT = """
import pickle, sys
import separatrix, app.main, models.user

table = "size,kind\\n" + "".join(f"{n / 7},{'ab'[n > 9]}\\n" for n in range(20))
separatrix.train_model(table.encode(), target="kind", algorithm="svm").save("model.zip")
print(separatrix.Predictor.load("model.zip").predict("new.xlsx").labels)
print(separatrix.load("model.zip").explain({"size": 0.1})[0]["class"])
with separatrix.Client(sys.argv[1]) as client:
    print(client.predict([5.1, 3.5, 1.4, 0.2]), client.version("svm").algorithm)
    try:
        client.predict([1])
    except separatrix.InvalidInputError as error:
        print(error.code)
with open("estimator.pickle", "rb") as file:
    print(pickle.load(file).predict([[0], [9]]).tolist())

print(app.main.OWN, models.user.OWN)
"""


@pytest.mark.exhaustive
@pytest.mark.parametrize("with_init", sampled(False, True))
def test_a_project_with_its_own_app_and_models_is_untouched(
    installed_command, tmp_path, server, with_init
):
    for name, module in ("app", "main"), ("models", "user"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{module}.py").write_text(f"OWN = {name!r}")
        if with_init:
            (tmp_path / name / "__init__.py").touch()
    (tmp_path / "main.py").write_text(IN_ANOTHER_PROJECT)
    # A workbook is opened in a child process, which must find the library too.
    (tmp_path / "new.xlsx").write_bytes(to_xlsx([{"size": 0.1}, {"size": 2.6}]))
    estimator = SVMClassifier().fit([[0], [1], [8], [9]], ["low", "low", "high", "high"])
    (tmp_path / "estimator.pickle").write_bytes(pickle.dumps(estimator))
    command = [installed_command.with_name("python"), "main.py", server.url]
    result = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True)
    assert result.stdout.splitlines() == [
        *("['a', 'b']", "a", "['setosa'] svm", "invalid_input"),
        *("['low', 'high']", "app models"),
    ], result.stderr
