"""Warnings and errors are data, and every code is explained wherever it is shown."""

import pickle
import re
from pathlib import Path
from typing import get_args

from separatrix import InvalidInputError, SeparatrixWarning
from separatrix.models.messages import ErrorCode, Notice, WarningCode, calling, setting

ROOT = Path(__file__).parents[1]


def listed_in(file, pattern):
    return sorted(re.findall(pattern, (ROOT / file).read_text("utf-8"), re.MULTILINE))


def test_the_docs_explain_each_code_once():
    codes = sorted([*get_args(WarningCode), *get_args(ErrorCode)])
    first_cells = " ".join(listed_in("docs/reference/codes.md", r"^\| (.*?) \|"))
    assert sorted(re.findall(r"`(\w+)`", first_cells)) == codes


def test_the_console_has_a_title_for_each_warning():
    assert listed_in("app/console/messages.js", r'^  (\w+): "') == sorted(get_args(WarningCode))


def test_a_message_is_its_cause_and_its_remedies():
    remedies = setting("ignore", ["a", "b"], "if they count"), calling("PUT /x"), setting("sheet")
    notice = Notice.of("row_order", "it is sorted", *remedies, columns=["a", "b"])
    assert notice.message == (
        "it is sorted; set ignore=a,b if they count, or call PUT /x, or set sheet"
    )
    warning = pickle.loads(pickle.dumps(SeparatrixWarning(notice)))
    assert (str(warning), warning.context) == (notice.message, {"columns": ["a", "b"]})


def test_an_error_keeps_its_remedies_on_the_way_from_a_child_process():
    error = InvalidInputError.at(["header"], "no names", setting("header", True)).adding("odd")
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.cause) == ("no names; odd; set header=true", "no names; odd")
    assert copy.remedies == error.remedies


def test_a_warning_from_an_older_or_a_newer_release_is_read():
    notice = Notice.model_validate_json('{"code": "not_yet_invented", "message": "odd"}')
    assert (notice.code, notice.cause, notice.remedies) == ("not_yet_invented", "odd", [])
