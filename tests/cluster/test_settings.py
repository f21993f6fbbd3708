import subprocess
import sys

import pytest

from tests.engines import PASSWORD, free_ports
from tests.harness import environment
from tests.sweeps import sampled

# As the command runs, but with the named modules absent.
WITHOUT = """
import sys
sys.modules.update(dict.fromkeys(sys.argv.pop().split()))
from separatrix.cli import main
main()
"""
DATABASE = f"postgresql://me:{PASSWORD}@127.0.0.1:{{port}}/db"
BUCKET = f"s3://me:{PASSWORD}@bucket?endpoint=http://127.0.0.1:{{port}}"


@pytest.mark.parametrize(
    ("settings", "absent", "cause"),
    sampled(
        ({"database_url": DATABASE, "admin_key": ""}, "", "needs SEPARATRIX_ADMIN_KEY"),
        ({"database_url": DATABASE}, "", "database is unavailable"),
        ({"database_url": DATABASE.replace("me:", "me:x@")}, "", "percent-encoded"),
        ({"database_url": f"mysql:{PASSWORD}"}, "", "must look like postgresql://"),
        ({"storage_url": BUCKET.replace("s3:", "gs:")}, "", "must look like s3://"),
        ({"database_url": DATABASE}, "psycopg", 'pip install ".[postgres]"'),
        ({"storage_url": BUCKET}, "obstore", 'pip install ".[s3]"'),
        ({"dask_scheduler": "tcp://127.0.0.1:{port}"}, "distributed", 'pip install ".[dask]"'),
        always=2,
    ),
)
def test_a_bad_setup_is_one_line_without_the_password(tmp_path, settings, absent, cause):
    (port,) = free_ports(1)
    given = {"port": 0, "admin_key": "key"} | {k: v.format(port=port) for k, v in settings.items()}
    command = [sys.executable, "-c", WITHOUT, "serve", absent]
    result = subprocess.run(
        command, env=environment(**given), cwd=tmp_path, capture_output=True, text=True
    )
    (line,) = result.stderr.splitlines()
    assert (result.returncode, cause in line, PASSWORD in line) == (1, True, False), line
