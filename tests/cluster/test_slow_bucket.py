"""A bucket at the end of a slow link."""

import re
import socket
import socketserver
import threading
import time
from contextlib import suppress
from io import BytesIO

import pytest

from separatrix.app.errors import UnavailableError
from separatrix.app.store.bucket import Bucket
from tests.harness import eventually, ok

PIECE = 16 * 1024


class Link(socketserver.ThreadingTCPServer):
    """Relays to the bucket. Each piece takes `delay` seconds, and waits until it is `open`."""

    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), None)
        self.far_port = int(re.search(r"127\.0\.0\.1:(\d+)", url)[1])
        self.url = url.replace(f":{self.far_port}&", f":{self.server_address[1]}&")
        self.delay, self.open = 0, threading.Event()
        self.open.set()

    def finish_request(self, near, _address):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.far_port)) as far:
            threading.Thread(target=self.relay, args=(near, far), daemon=True).start()
            self.relay(far, near)

    def relay(self, source, destination):
        with suppress(OSError):
            while piece := source.recv(PIECE):
                self.open.wait()
                time.sleep(self.delay)
                destination.sendall(piece)
            destination.shutdown(socket.SHUT_WR)


@pytest.fixture
def link(s3):
    with Link(s3.new_prefix()) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.02,), daemon=True).start()
        yield relay
        relay.open.set()
        relay.shutdown()


def test_a_download_may_be_slow_but_not_silent(link, tmp_path, monkeypatch, long):
    if not long:  # The library's limit on a whole request, which is 30 s by default.
        monkeypatch.setenv("AWS_TIMEOUT", "200ms")
    content, pieces = bytes(100 * PIECE), 100
    (tmp_path / "file").write_bytes(content)
    bucket = Bucket(link.url)
    bucket.upload(tmp_path / "file", "key")
    link.delay = (35 if long else 1) / pieces
    assert bucket.download("key", received := BytesIO())
    assert received.getvalue() == content

    monkeypatch.setattr("separatrix.app.store.bucket.SILENCE_SECONDS", 0.1)
    link.open.clear()
    with pytest.raises(UnavailableError):
        Bucket(link.url).download("key", BytesIO())


@pytest.mark.exhaustive
def test_a_job_keeps_its_lease_while_it_uploads(cluster, link, postgres):
    cluster.settings["storage_url"] = link.url
    replica = cluster.replica("a")
    link.open.clear()
    url = replica.start_slow_job(params={})
    replica.job_when(url, lambda job: job["progress"]["phase"] == "saving")

    def lease_until():
        query = "SELECT lease_until FROM jobs WHERE status = 'running'"
        return postgres.execute(query, cluster.settings["database_url"]).fetchone()[0]

    first = lease_until()
    eventually(lambda: lease_until() > first + 0.5)
    link.open.set()
    assert replica.job_when(url, lambda job: job["finished_at"])["attempts"] == 1
    assert ok(replica.get("/models/slow"))["version_count"] == 1
