import hashlib
import io
import json
import pickle
import zipfile

import numpy as np
import pytest

from separatrix.app.inference.cache import BYTES_IN_MEMORY_PER_BYTE, ModelCache
from separatrix.app.inference.model import StoredVersion
from separatrix.app.settings import MB, Settings
from separatrix.app.store.store import Store
from tests.harness import SETOSA, codes, ok, refusal


@pytest.fixture(scope="module")
def exported(server):
    return {n: server.get(f"/models/{n}/versions/1/artifact").content for n in ("softmax", "svm")}


@pytest.fixture
def model(server, exported, request):
    """A model of the test's own with versions 1 to 3, the last of them live."""
    name = request.function.__name__[-60:].strip("_")
    for algorithm in ("softmax", "svm", "softmax"):
        ok(server.post(f"/models/{name}/versions", content=exported[algorithm]))
    return name


def answering(server, name):
    return ok(server.post("/predict", json={"model": name, "features": SETOSA}))["version"]


def test_rollback_retraces_releases_not_version_numbers(server, model):
    assert ok(server.put(f"/models/{model}/live", json={"version": 1}))["live_version"] == 1
    assert answering(server, model) == 1
    for expected in (3, 2, 1):
        assert ok(server.post(f"/models/{model}/rollback"))["live_version"] == expected
        assert answering(server, model) == expected
    assert "no earlier release" in refusal(server.post(f"/models/{model}/rollback"), 409)
    assert "no version 9" in refusal(server.put(f"/models/{model}/live", json={"version": 9}), 404)


def test_what_a_release_would_change_can_be_asked_first(server, model):
    server.train(name=model, algorithm="softmax", ignore=["petal_width"], promote=False)
    changes = [ok(server.get(f"/models/{model}/versions/{n}/changes"))["changes"] for n in (2, 4)]
    assert changes == [[], ["its input columns differ (it lacks petal_width)"]]
    assert answering(server, model) == 3


def test_a_canary_gets_its_share_until_rolled_back(server, model):
    ok(server.put(f"/models/{model}/live", json={"canary": {"version": 2, "percent": 25}}))
    answers = [answering(server, model) for _ in range(400)]
    assert set(answers) == {2, 3}
    assert 50 < answers.count(2) < 150
    assert "canary" in refusal(server.delete(f"/models/{model}/versions/2"), 409)
    after = ok(server.post(f"/models/{model}/rollback"))
    assert (after["live_version"], after["canary"], after["rollback_version"]) == (3, None, 2)


def test_deleting_spares_the_live_version_and_frees_no_number(server, model, exported):
    assert "is live" in refusal(server.delete(f"/models/{model}/versions/3"), 409)
    assert server.delete(f"/models/{model}/versions/2").status_code == 204
    assert ok(server.post(f"/models/{model}/rollback"))["live_version"] == 1
    assert server.delete(f"/models/{model}").status_code == 204
    assert refusal(server.post("/predict", json={"model": model, "features": SETOSA}), 404)
    assert ok(server.post(f"/models/{model}/versions", content=exported["svm"]))["version"] == 4


def test_versions_are_paged_from_the_newest(server, model):
    page = ok(server.get(f"/models/{model}?limit=2"))
    assert ([v["version"] for v in page["versions"]], page["version_count"]) == ([2, 3], 3)
    assert len(ok(server.get("/models?limit=1&offset=1"))["models"]) == 1


def test_a_version_can_be_kept_out_of_service(server, model):
    unasked = server.train(name=model, promote=False)
    weak = server.train(name=model, min_score=0.999, promote=True)
    assert (unasked["live"], codes(unasked)) == (False, ["not_promoted"])
    assert (weak["live"], codes(weak)) == (False, ["below_min_score"])
    assert answering(server, model) == 3
    assert server.train(name=model, metric="log_loss", min_score=0.5)["live"]
    ok(server.put(f"/models/{model}/live?version=4"))
    assert codes(ok(server.get(f"/models/{model}/versions/4"))) == []


def test_the_decision_stands_at_the_top_of_a_reply_and_outlasts_later_releases(server, model):
    vague = server.train(name=model, params={"C": 0.001})
    assert list(vague)[:7] == ["name", "version", "live", "release", "metric", "score", "warnings"]
    assert (vague["release"]["reason"], vague["score"]) == (
        "worse_than_live",
        vague["metrics"]["accuracy"],
    )
    assert vague["warnings"][-1]["remedies"][0]["route"] == f"PUT /models/{model}/live"
    file = server.get(f"/models/{model}/versions/4/artifact").content
    imported = ok(server.post(f"/models/{model}/versions", content=file))
    assert (imported["release"]["reason"], imported["imported"]) == ("worse_than_live", True)
    ok(server.put(f"/models/{model}/live?version=4"))
    later = ok(server.get(f"/models/{model}/versions/4"))
    assert (later["live"], later["release"]) == (True, vague["release"])


def test_a_release_that_ends_a_canary_says_so(server, model, exported):
    path, canary = f"/models/{model}", {"canary": {"version": 2, "percent": 5}}
    ok(server.put(f"{path}/live", json=canary))
    version = ok(server.post(f"{path}/versions", content=exported["softmax"]))
    assert version["release"]["message"].endswith("ended the canary of version 2")
    for call, said in [
        (lambda: server.post(f"{path}/rollback"), ["canary_ended"]),
        (lambda: server.put(f"{path}/live?version=1"), ["canary_ended"]),
        (lambda: server.put(f"{path}/live?version=2"), []),
    ]:
        assert codes(ok(server.put(f"{path}/live", json=canary))) == []
        assert codes(ok(call())) == said


def test_no_version_is_made_unless_the_expected_one_is_live(server, model, exported):
    path = f"/models/{model}"
    for stale in (
        server.post("/train", json={"name": model, "expected_version": 2}),
        server.post(f"{path}/retrain?expected_version=0"),
        server.post(f"{path}/versions/3/threshold?threshold=0.4&expected_version=2"),
        server.post(f"{path}/versions?expected_version=2", content=exported["svm"]),
    ):
        assert "version 3 of" in refusal(stale, 409)
    version = server.train(name=model, expected_version=3)
    assert (version["version"], version["live"]) == (4, True)
    assert "expected_version" not in version["origin"]["recipe"]


def test_a_version_moves_to_another_instance(server, exported, start_server):
    other = start_server()
    imported = ok(other.upload("/models/moved/versions", exported["svm"]))
    assert imported["sha256"] == hashlib.sha256(exported["svm"]).hexdigest()
    assert other.probabilities(model="moved") == server.probabilities(model="svm")
    assert "name" in refusal(other.post("/models/a%0Ab/versions", content=exported["svm"]))


def rewritten(artifact, member, change, checksum=True):
    with zipfile.ZipFile(io.BytesIO(artifact)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = change(members[member])
    if checksum and member != "manifest.json":
        manifest = json.loads(members["manifest.json"])
        manifest["sha256"][member] = hashlib.sha256(members[member]).hexdigest()
        members["manifest.json"] = json.dumps(manifest)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def with_json(**fields):
    return lambda data: json.dumps(json.loads(data) | fields).encode()


def with_arrays(**arrays):
    def change(data):
        file = io.BytesIO()
        np.savez(file, **(dict(np.load(io.BytesIO(data))) | arrays))
        return file.getvalue()

    return change


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda a: a[: len(a) // 2], "not a readable model file"),
        (lambda _: pickle.dumps({"coef": np.ones(4)}), "not a readable model file"),
        (lambda a: rewritten(a, "card.json", with_json(rows=1), checksum=False), "checksum"),
        (lambda a: rewritten(a, "manifest.json", with_json(format=99)), "format 99"),
        (lambda a: rewritten(a, "card.json", with_json(classes=["a", "b"])), "do not fit"),
        (lambda a: rewritten(a, "card.json", with_json(origin=None)), "which table"),
        (lambda a: rewritten(a, "arrays.npz", with_arrays(coef=np.ones((3, 5)))), "do not fit"),
        (lambda a: rewritten(a, "arrays.npz", with_arrays(coef=np.full((3, 4), np.nan))), "finite"),
        (lambda a: rewritten(a, "arrays.npz", with_arrays(coef=np.array([print]))), "pickle"),
    ],
)
def test_a_bad_file_is_not_imported(server, exported, damage, cause):
    assert cause in refusal(
        server.post("/models/bad/versions", content=damage(exported["softmax"]))
    )
    assert server.get("/models/bad").status_code == 404


def test_the_cache_evicts_the_least_used_but_never_what_is_pinned(server, model):
    store = Store(Settings(data_dir=server.data_dir))
    blobs = store.registry.snapshot().models[model].blobs
    store.close()
    room = (sum(blob.size for blob in blobs.values()) - 1) * BYTES_IN_MEMORY_PER_BYTE
    cache = ModelCache(Settings(data_dir=server.data_dir, model_memory_mb=room / MB))
    cache.pin({blobs[1].key})
    for version, blob in blobs.items():
        cache.load(StoredVersion(model, version, blob))
    assert [bool(cache.get(StoredVersion(model, *each))) for each in blobs.items()] == [
        True,
        False,
        True,
    ]
