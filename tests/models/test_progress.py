import pytest

from separatrix.models.progress import Progress


def test_nested_parts_add_up_and_never_go_back():
    seen = []
    second_half = Progress.of(seen.append, throttle=False).step(1, 2)
    second_half.part(0, 0.5)(0.5)
    second_half()
    second_half(7)
    assert seen == [0.625, 0.625, 1]


def test_a_throttled_report_still_has_each_phase_and_the_end(monkeypatch):
    monkeypatch.setattr("separatrix.models.progress.REPORT_SECONDS", 1e9)
    seen = []
    for phase in Progress(lambda *note: seen.append(note)).phases({"a": 0.1, "b": 0.3}).values():
        for fraction in 0, 0.5, 1:
            phase(fraction)
    assert seen == [("a", 0), ("b", pytest.approx(0.25)), ("b", 1)]
