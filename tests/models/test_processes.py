"""The one kind of child process: its replies, its end, and what it imports."""

import os
import signal
import subprocess
import sys
from contextlib import closing
from functools import partial

import numpy as np
import pytest

from separatrix.models.errors import ModelError
from separatrix.models.parallel.processes import Child, ChildDiedError, tell_parent
from separatrix.models.svm.params import SVMParams
from separatrix.models.tables.formats import sheet_worker
from tests.models.reference import fit_svm

ELSEWHERE = """
import io, os
from contextlib import closing
from functools import partial
import numpy as np, openpyxl
from separatrix.models.parallel.processes import Child
from separatrix.models.softmax.params import SoftmaxParams
from separatrix.models.softmax.fit import fit_softmax
from separatrix import ReadOptions, read_table
from separatrix.models.tables.limits import Limits

os.chdir("project")
fit = partial(fit_softmax, np.eye(2), np.arange(2), 2, SoftmaxParams())
with closing(Child()) as child:
    print(type(child.call(fit)).__name__)
book, file = openpyxl.Workbook(), io.BytesIO()
for row in ["a", "b"], [1, 2], [3, 4]:
    book.active.append(row)
book.save(file)
print(read_table(file.getvalue(), ReadOptions(), Limits()).n_rows)
"""


@pytest.fixture
def child():
    with closing(Child()) as child:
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


def test_the_sheet_reader_runs_without_the_librarys_imports(child):
    assert child.call(partial(sheet_worker.cell_text, 1.5, ",")) == "1,5"
    assert not {"numpy", "pydantic"} & child.call(partial(eval, "set(__import__('sys').modules)"))


def test_a_child_imports_no_namesake_from_the_working_folder(tmp_path):
    (tmp_path / "project").mkdir()
    for namesake in "models.py", "project/separatrix.py", "project/numpy.py":
        (tmp_path / namesake).write_text("raise ImportError('a namesake was imported')")
    output = subprocess.check_output([sys.executable, "-c", ELSEWHERE], cwd=tmp_path, text=True)
    assert output.split() == ["SoftmaxModel", "2"]
