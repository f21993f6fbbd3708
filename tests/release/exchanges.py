"""The requests that were sent to the release, in order. Later ones use what earlier ones made."""

import gzip
import json
import struct
import zlib

from tests.harness import SETOSA, VIRGINICA
from tests.samples import to_csv, to_xlsx

NAMES = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
ROWS = [SETOSA, VIRGINICA]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
COLUMNS = {name: [record[name] for record in RECORDS] for name in NAMES}
FLOWERS = to_csv([{"id": f"a{i}", **record} for i, record in enumerate(RECORDS)])
CUSTOMERS = [
    {
        "customer_id": f"C-{i:03}",
        "spend": 10.5 + i * 37 % 30 + 50 * (i % 3 == 0),
        "age": None if i % 10 == 0 else 20 + i * 7 % 45,
        "plan": ["monthly", "yearly"][i % 2],
        "zone": 1 + i % 5,
        "churn": "yes" if i % 3 == 0 else "no",
    }
    for i in range(60)
]
TABLE = to_csv(CUSTOMERS)
CUSTOMER = {"spend": 80.5, "age": 30, "plan": "monthly", "zone": 2}
FORM = "application/x-www-form-urlencoded"


def body(content, content_type=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if content_type:
        headers["content-type"] = content_type
    content = content if isinstance(content, bytes | str) else json.dumps(content)
    return {"content": content, "headers": headers}


def form(content, filename="table.csv", **fields):
    return {"files": {"file": (filename, content)}, "data": fields}


def exchanges(server):
    """Yields a name, unique among them, and the reply."""
    for group in (_reading, _training, _predicting, _protocols, _releasing):
        for label, request, *options in group(server):
            method, url = request.split()
            if "{id}" in url:
                url = url.format(id=server.get("/jobs?limit=1").json()["jobs"][0]["id"])
            reply = server.request(method, url, **(options[0] if options else {}))
            yield f"{request} {label}".strip(), reply


def _reading(server):
    for path in (
        "/", "/health", "/ready", "/ping", "/metrics", "/docs", "/ui", "/ui/",
        "/models", "/models?limit=1&offset=1", "/models/svm?limit=1&offset=0",
        "/models/softmax/versions/1", "/models/softmax/versions/1/parameters",
        "/models/svm/versions/1/parameters", "/models/svm/drift?version=1&minutes=5",
        "/datasets?limit=5&offset=0", "/datasets/iris?revision=1",
        "/v1/models", "/v1/models/svm", "/v1/models/svm/versions/1",
        "/v2", "/v2/health/live", "/v2/health/ready", "/v2/models/svm", "/v2/models/svm/ready",
        "/v2/models/svm/versions/1", "/v2/models/svm/versions/1/ready",
        "/models/absent", "/models/svm/versions/9", "/models?limit=0", "/jobs/absent",
        "/datasets/absent", "/v2/models/absent", "/absent", "/predict",
    ):  # fmt: skip
        yield "", f"GET {path}"


def _training(server):
    yield "form", "POST /datasets", form(TABLE, "customers.csv", name="", sheet="")
    yield "workbook", "POST /datasets", form(to_xlsx(CUSTOMERS), "book.xlsx", sheet="1")
    semicolons = b"a title\n" + to_csv(CUSTOMERS, delimiter=";").replace(b".", b",")
    options = "separator=semicolon&decimal=comma&skip_rows=1&header=true&encoding=cp1252"
    yield "", f"POST /datasets?name=raw&format=tsv&{options}", body(semicolons, "text/plain")
    yield "no table", "POST /datasets", {"json": {}}

    fields = {"algorithm": "softmax", "categorical": "zone", "target": "churn", "metric": ""}
    yield "form with blanks", "POST /train", form(TABLE, name="churn", params="", **fields)
    files = {"file": ("t.csv", TABLE), "params": ("params.json", b'{"kernel": "linear"}')}
    fields = {"name": "parts", "algorithm": "svm", "target": "churn", "ignore": ["age", "zone"]}
    yield "params as a file", "POST /train", {"files": files, "data": fields}
    url = '/train?name=parts&algorithm=softmax&target=last&params={"C":2}&ignore=["age","zone"]'
    yield "gzip", f"POST {url}", body(gzip.compress(TABLE), "text/csv", content_encoding="gzip")
    request = {"name": "stored", "dataset": "customers", "revision": 1, "algorithm": "softmax"}
    request |= {"class_weight": {"yes": 2}, "positive": "yes", "threshold": 0.4, "seed": 1}
    request |= {"test_size": 0.25, "scaling": "standard", "min_score": 2, "target": 6}
    yield "JSON called a form", "POST /train", body(request, FORM)
    yield "form without a file", "POST /train", {"data": {"name": "plain", "algorithm": "softmax"}}
    yield "no body", "POST /train?name=tuned&algorithm=softmax&tune=true&tune_seconds=600"
    yield "bad parameter", "POST /train", {"json": {"algorithm": "svm", "params": {"C": -1}}}
    yield "misplaced parameter", "POST /train", {"json": {"C": 1}}
    yield "absent target", "POST /train", form(TABLE, target="absent")

    yield "succeeded", "GET /jobs/{id}"
    server.job_when(server.start_slow_job(), lambda job: job["progress"]["phase"] == "validating")
    yield "", "POST /jobs/{id}/cancel"
    yield "", "GET /jobs?status=succeeded&limit=1&offset=0"
    yield "", "GET /datasets/customers?for_model=stored"

    yield "stored", "POST /models/svm/evaluate", {"json": {"dataset": "iris", "version": 1}}
    yield "form", "POST /models/churn/evaluate", form(TABLE, target="churn", threshold="")
    yield "raw", "POST /models/churn/evaluate?threshold=0.3", body(TABLE, "text/csv")


def _predicting(server):
    one, csv = {"features": SETOSA}, {"accept": "text/csv"}
    for content_type in ("application/json", "text/plain", "text/csv", FORM, None):
        yield f"JSON as {content_type}", "POST /predict", body(one, content_type)
    text = json.dumps(one).encode()
    yield "byte order mark", "POST /predict", body(b"\xef\xbb\xbf" + text)
    yield "gzip", "POST /predict", body(gzip.compress(text), content_encoding="gzip")
    yield "deflate", "POST /predict", body(zlib.compress(text), content_encoding="deflate")
    yield "large", "POST /predict_proba", body({"instances": ROWS * 10_000})
    mixed = {"instances": [SETOSA, RECORDS[1]]}
    yield "", "POST /predict_proba?model=svm&version=1&decision=true&track=false", body(mixed)
    request = {"model": "churn", "features": CUSTOMER, "threshold": 0.3, "decision": True}
    yield "categories", "POST /predict_proba", body(request)
    yield "far out", "POST /predict", body({"features": [51, 35, 14, 2]})
    yield "JSON to CSV", "POST /predict", body(mixed, **csv)
    for content_type in ("text/csv", "application/octet-stream", FORM, None):
        yield f"table as {content_type}", "POST /predict", body(FLOWERS, content_type)
    yield "gzip table", "POST /predict", body(gzip.compress(FLOWERS), content_encoding="gzip")
    yield "gzip file", "POST /predict", form(gzip.compress(FLOWERS), "table.csv.gz")
    yield "no header", "POST /predict?header=false", body(to_csv(RECORDS, header=False))
    yield "records", "POST /predict", body(RECORDS, "application/json")
    yield "JSON lines", "POST /predict", body("\n".join(map(json.dumps, RECORDS)))
    yield "one JSON line", "POST /predict", body(RECORDS[0], "application/x-ndjson")
    yield "", "POST /predict?format=jsonl", body(RECORDS[0])
    yield "form", "POST /predict_proba", form(FLOWERS, model="svm", version="", decision="true")
    yield "file as text", "POST /predict", {"files": {"file": (None, FLOWERS)}}
    yield "workbook", "POST /predict?model=churn", form(to_xlsx(CUSTOMERS), "book.xlsx")
    yield "CSV", "POST /predict_proba?model=churn&decision=1", body(TABLE, **csv)
    bad = FLOWERS + b"a2,1,2,wide,4\r\n"
    yield "bad cell", "POST /predict", body(bad)
    yield "bad cell", "POST /predict?on_error=report", body(bad)
    yield "bad cell, CSV", "POST /predict?on_error=report", body(bad, **csv)
    yield "cut off", "POST /predict", body(text[:-1], "application/json")
    yield "bare row", "POST /predict", body(SETOSA)
    yield "unknown option", "POST /predict", body(one | {"modle": "svm"})
    yield "twice", "POST /predict?model=svm", body(one | {"model": "softmax"})
    yield "", "POST /predict?model=absent", body(one)
    yield "wrong field", "POST /predict", {"files": {"table": ("table.csv", FLOWERS)}}


def _protocols(server):
    tensor = {"name": "rows", "shape": [2, 4], "datatype": "FP64", "data": SETOSA + VIRGINICA}
    both = {"id": "7", "outputs": [{"name": "predict"}, {"name": "predict_proba"}]}
    infer = "POST /v2/models/softmax/infer"
    yield "flat", infer, body({"inputs": [tensor], **both})
    yield (
        "nested",
        "POST /v2/models/svm/versions/1/infer",
        body({"inputs": [tensor | {"data": ROWS}]}),
    )
    inputs = [
        {"name": name, "shape": [1], "datatype": "BYTES" if name == "plan" else "FP32", "data": [v]}
        for name, v in CUSTOMER.items()
    ]
    yield "columns", "POST /v2/models/churn/infer", body({"inputs": inputs})
    binary = tensor | {"data": None, "parameters": {"binary_data_size": 64}}
    for output in (False, True):
        head = json.dumps(
            {"inputs": [binary], "parameters": {"binary_data_output": output}, **both}
        )
        content = head.encode() + struct.pack("<8d", *tensor["data"])
        request = body(content, inference_header_content_length=str(len(head)))
        yield "binary in and out" if output else "binary in", infer, request
    yield "wrong shape", infer, body({"inputs": [tensor | {"shape": [4, 2]}]})

    v1 = "POST /v1/models/softmax:predict"
    yield "rows", v1, body({"instances": ROWS}, FORM)
    yield "records", v1, body({"instances": RECORDS, "signature_name": "predict_proba"})
    yield "columns", "POST /v1/models/svm/versions/1:predict", body({"inputs": COLUMNS})
    yield "neither", v1, body({})

    for label, request in {
        "split": {"dataframe_split": {"columns": NAMES, "index": [0, 1], "data": ROWS}},
        "numbered": {"dataframe_split": {"columns": [0, 1, 2, 3], "data": ROWS}},
        "records": {"dataframe_records": RECORDS},
        "rows": {"instances": ROWS, "params": {"model": "svm", "predict_method": "predict_proba"}},
        "columns": {"inputs": COLUMNS},
        "none": {"data": ROWS},
    }.items():
        yield label, "POST /invocations", body(request, "application/json")
    yield "CSV", "POST /invocations?model=svm", body(to_csv(RECORDS), "text/csv")


def _releasing(server):
    yield "after requests", "GET /models/churn/drift"
    yield "", "GET /models/churn/versions/1/artifact"
    exported = server.get("/models/churn/versions/1/artifact").content
    yield "raw", "POST /models/copy/versions", body(exported, "application/zip")
    yield "form", "POST /models/copy/versions", form(exported, "churn-1.zip", promote="false")
    yield "damaged", "POST /models/copy/versions", body(exported[:100], "application/zip")
    yield "canary", "PUT /models/copy/live", body({"canary": {"version": 2, "percent": 10}})
    yield "", "PUT /models/copy/live?version=2"
    yield "live", "DELETE /models/copy/versions/2"
    yield "", "POST /models/copy/rollback"
    yield "too far", "POST /models/copy/rollback"
    yield "", "DELETE /models/copy/versions/2"
    yield "", "DELETE /models/copy"
    yield "", "DELETE /datasets/raw"


def row_exchanges(server):
    """As `exchanges`, for JSON rows at and past the edge of what is valid. Needs `churn`."""
    nan, inf, huge = float("nan"), float("inf"), 10**400
    cells = ["5.1", "", True, None, nan, inf, -inf, huge, 2**64, [1], [], {"a": 1}]
    shapes = [[], {}, "5.1,3.5", 5.1, True, [[]], [{}]]
    for model, good in (("softmax", RECORDS[0]), ("churn", CUSTOMER)):
        names, values = list(good), list(good.values())
        first, second, third, last = names
        rows = [good | {name: cell} for name in (first, third) for cell in cells]
        rows += [[*values[:3], cell] for cell in cells]
        rows += [*shapes, values[:3], [*values, 1], [values], [good], [values] * 4, ["x"] * 3]
        rows += [
            good | {second: None},
            good | {"unknown": [1]},
            good | {first.upper(): "x"},
            {name: good[name] for name in names[:3]},
            {name: good[name] for name in names[:1]},
            {name.replace("e", "a"): value for name, value in good.items()},
            {f" {name.replace('_', ' ').title()}": value for name, value in good.items()},
            {name.upper(): "x" for name in names},
            {first.upper(): 1, first.title(): 2} | {name: good[name] for name in names[1:]},
            {last: [1], third: {}, second: True, first: "x"},
            {first: "x", second: 1, third: 1},
            [None, "x", nan, []],
            [1, nan, [], "x"],
            [1e308, -1e308, values[2], values[3]],
        ]
        requests = [{"features": row} for row in rows]
        requests += [
            {"instances": [values, *rows, None], "on_error": "report"},
            {"instances": [good, *rows]},
            {"instances": [values, [True, *values[1:]], values]},
            {"instances": [values, [huge, *values[1:]]], "on_error": "report"},
            {"features": ["x", *values[1:]], "on_error": "report"},
            {"features": good | {first: None}, "missing": "fill"},
            {"features": good | {second: None}, "missing": "refuse"},
            {"instances": values},
            {"instances": good},
            {"instances": []},
            {"features": values, "instances": [values]},
            {"features": None},
        ]
        wrong = [values, ["x", *values[1:]]]
        columns = {name: [value, True] for name, value in good.items()}
        tensor = {"name": "rows", "shape": [1, 4], "datatype": "BYTES", "data": ["x"] * 4}
        sent = [(f"/predict?model={model}", request) for request in requests] + [
            (f"/v1/models/{model}:predict", {"instances": wrong}),
            (f"/v1/models/{model}:predict", {"inputs": columns}),
            (f"/invocations?model={model}", {"dataframe_records": [good, {first: 1}]}),
            (f"/invocations?model={model}", {"dataframe_split": {"columns": names, "data": wrong}}),
            (f"/v2/models/{model}/infer", {"inputs": [tensor]}),
        ]
        for url, request in sent:
            text = json.dumps(request)
            yield (
                f"{url} {text.replace(str(huge), '10**400')[:160]}",
                server.post(url, content=text),
            )
