"""A script that uses the released commands and settings keeps working."""

import math
import os

import pytest

from app.settings import Settings
from tests.release.surface import command_line, help_of, recorded


@pytest.mark.parametrize("command", recorded("commands"))
def test_a_command_keeps_its_arguments_and_flags(command):
    old, new = recorded("commands")[command], command_line(help_of(*command.split()))
    assert len(new["arguments"]) >= len(old["arguments"])
    for index, now in enumerate(new["arguments"]):
        before = old["arguments"][index] if index < len(old["arguments"]) else {}
        assert now["required"] <= before.get("required", False), index
        assert now["many"] >= before.get("many", False), index
    for name, before in old["flags"].items():
        now = dict(new["flags"][name])
        assert set(before.get("choices", ())) <= set(now.get("choices", ())), name
        assert all(now.get(key) == before[key] for key in before.keys() - {"choices"}), name
    assert not any(new["flags"][name]["required"] for name in new["flags"].keys() - old["flags"])


def test_a_setting_keeps_its_default_and_its_variable(monkeypatch):
    for name in [name for name in os.environ if name.startswith("SEPARATRIX_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr("app.settings.memory_limit", lambda: math.inf)  # Outside a container.
    released, defaults = recorded("settings"), Settings()
    assert defaults.model_dump(mode="json", include=set(released)) == released

    for name, default in released.items():
        text = {"root_path": "/prefix", "log_format": "json"}.get(name, "7")
        with monkeypatch.context() as patch:
            patch.setenv(
                f"SEPARATRIX_{name.upper()}", str(not default) if type(default) is bool else text
            )
            assert getattr(Settings(), name) != getattr(defaults, name), name
