import subprocess
import sys
from pathlib import Path

import pytest

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
]


@pytest.mark.exhaustive
def test_schemathesis_finds_no_crash_and_no_undeclared_reply(start_server, long, tmp_path):
    # Short limits, so that the jobs that it starts do not hold it up.
    server = start_server(time_limit=2, max_queued_jobs=2, access_log=False)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    command += ["--checks", ",".join(CHECKS), "--seed", "0", "--generation-database", "none"]
    command += ["--max-examples", "100" if long else "8", "--suppress-health-check", "all"]
    # /train may rightly wait longer than the default of ten seconds.
    command += ["--request-timeout", "120"]
    command += ["--phases", "examples,coverage,fuzzing" if long else "examples,fuzzing"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr
    assert "Traceback" not in server.log
