"""The one kind of child process: its replies, its end, and what it imports."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import models
from models.errors import ModelError
from models.parallel.processes import Child, ChildDiedError, tell_parent
from models.svm import SVMParams, fit_svm
from models.tables.formats import sheet_worker

RENAMED = """
import io, os
from contextlib import closing
from functools import partial
import numpy as np, openpyxl
from wrapper._library.parallel.processes import Child
from wrapper._library.softmax import SoftmaxParams, fit_softmax
from wrapper._library.tables import Limits, ReadOptions, read_table

os.chdir("project")
fit = partial(fit_softmax, np.eye(2), np.arange(2), 2, SoftmaxParams())
with closing(Child()) as child:
    print(type(child.call(fit)).__module__)
book, file = openpyxl.Workbook(), io.BytesIO()
for row in ["a", "b"], [1, 2], [3, 4]:
    book.active.append(row)
book.save(file)
print(read_table(file.getvalue(), ReadOptions(), Limits()).n_rows)
"""


@pytest.fixture
def child():
    with closing(Child(preload=[sheet_worker])) as child:
        yield child


def test_notes_results_and_errors_come_back_and_printing_disturbs_none(child):
    notes = []
    child.call(partial(print, "noise", flush=True))
    child.call(partial(tell_parent, "halfway"), notes.append)
    assert [note for note in notes if note] == ["halfway"]
    with pytest.raises(ModelError, match="two classes"):
        child.call(partial(fit_svm, np.eye(2), np.zeros(2, int), 1, SVMParams()))
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        child.call(partial(divmod, 1, 0))
    assert child.call(partial(bytes, 2**20)) == bytes(2**20)


def test_a_killed_child_says_how_it_ended_on_every_call(child):
    os.kill(child.call(os.getpid), signal.SIGKILL)
    for _ in range(2):
        with pytest.raises(ChildDiedError, match="SIGKILL"):
            child.call(partial(len, bytes(2**20)))


def test_a_preloaded_module_runs_without_the_librarys_imports(child):
    assert child.call(partial(sheet_worker.cell_text, 1.5, ",")) == "1,5"
    assert not {"numpy", "pydantic"} & child.call(partial(eval, "set(__import__('sys').modules)"))


def test_the_library_works_under_another_name_and_beside_namesakes(tmp_path):
    shutil.copytree(Path(models.__file__).parent, tmp_path / "wrapper" / "_library")
    (tmp_path / "wrapper" / "__init__.py").touch()
    (tmp_path / "project").mkdir()
    for namesake in "models.py", "project/models.py", "project/wrapper.py", "project/numpy.py":
        (tmp_path / namesake).write_text("raise ImportError('a namesake was imported')")
    output = subprocess.check_output([sys.executable, "-c", RENAMED], cwd=tmp_path, text=True)
    assert output.split() == ["wrapper._library.softmax.model", "2"]
