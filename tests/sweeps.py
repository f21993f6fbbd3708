"""Cases of which every run takes a few, and `--exhaustive` all."""

import pytest


def sampled(*cases, always=1):
    """For `parametrize`. The first `always` cases are in every run."""
    return [
        pytest.param(
            *(case if isinstance(case, tuple) else [case]),
            marks=[pytest.mark.exhaustive] if number >= always else [],
        )
        for number, case in enumerate(cases)
    ]
