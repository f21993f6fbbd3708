"""Requests to the service: their form, their time-outs, and when they are tried again."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from itertools import count
from typing import IO, Any
from urllib.parse import quote

import httpx

from separatrix.client.errors import ServiceError, UnreachableError, error_in
from separatrix.model import values
from separatrix.models import errors

Upload = tuple[str, IO[bytes] | bytes]

JSON = "application/json"
CONNECT_SECONDS = 5
FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 60
MOST_REPEATED_FIELDS = 50


class Transport:
    def __init__(self, url: str, key: str | None, timeout: float | None, retries: int) -> None:
        self._retries = retries
        if key and not key.strip().isprintable():  # httpx's own error would show the key.
            raise errors.InvalidInputError("the key has a line break or another control character")
        try:
            self._http = httpx.Client(
                base_url=url if "://" in url else f"http://{url}",
                headers={b"X-API-Key": key.strip().encode()} if key else {},
                timeout=httpx.Timeout(
                    timeout, connect=min(timeout or CONNECT_SECONDS, CONNECT_SECONDS)
                ),
                # Under the service's own limit, so that it never closes one as it is reused.
                limits=httpx.Limits(keepalive_expiry=2),
            )
        except httpx.InvalidURL as error:
            raise errors.InvalidInputError(f"url is not a URL: {error}") from None
        self._where = self._http.base_url.copy_with(userinfo=b"")

    def close(self) -> None:
        self._http.close()

    def send(
        self,
        method: str,
        *path: object,
        options: Mapping[str, Any] | None = None,
        file: Upload | None = None,
        body: Mapping[str, Any] | None = None,
        accept: str = JSON,
        at_once: bool = False,
    ) -> httpx.Response:
        """Raises for anything but success. Options that are None are not sent.

        `body` goes as JSON. With `at_once`, it waits only briefly, and never tries again.
        """
        if "" in path:
            raise errors.InvalidInputError("a name or an ID cannot be empty")
        given = values.plain_options(options or {})
        # A URL has no room for a long list, so lists and objects go in the body.
        large = {k: v for k, v in given.items() if isinstance(v, list | dict)}
        fields = None if file else {**(body or {}), **large}
        repeatable = method == "GET" or path in (("predict",), ("predict_proba",))
        request = self._http.build_request(
            method,
            "/".join(quote(str(part), safe="").replace(".", "%2E") for part in path),
            params={k: v for k, v in given.items() if v is not None and k not in large},
            data={k: _as_field(v) for k, v in large.items()} if file else None,
            files={"file": file} if file else None,
            content=values.to_json(fields) if fields else None,
            timeout=CONNECT_SECONDS if at_once else self._http.timeout,
            headers={"Accept": accept} | ({"Content-Type": JSON} if fields else {}),
        )
        for attempt in count():
            pause: float | None = FIRST_PAUSE_SECONDS * 2**attempt
            try:
                reply = self._http.send(request)
            except (httpx.ConnectError, httpx.ConnectTimeout) as cause:
                error: Exception = UnreachableError(
                    f"no service answers at {self._where} ({cause}); start one with "
                    "`separatrix serve`, or give its URL"
                )
            except httpx.HTTPError as cause:
                is_late = isinstance(cause, httpx.TimeoutException)
                why = "no reply came in time" if is_late else cause
                error = UnreachableError(f"the call to {self._where} failed: {why}")
                pause = pause if repeatable and not is_late else None
            else:
                if reply.is_success:
                    return reply
                error, pause = error_in(reply), _pause_after(reply, repeatable, pause)
            if (
                at_once
                or pause is None
                or pause > LONGEST_PAUSE_SECONDS
                or attempt >= self._retries
            ):
                break
            time.sleep(pause)
        raise error

    def call(self, method: str, *path: object, **details: Any) -> Any:
        """As `send`, and gives the reply's JSON."""
        try:
            return self.send(method, *path, **details).json()
        except json.JSONDecodeError:
            raise ServiceError(f"the reply is not JSON; is {self._where} Separatrix?") from None


def _pause_after(reply: httpx.Response, repeatable: bool, otherwise: float | None) -> float | None:
    """None if the call is not to be tried again. Only a 429 is sure to have changed nothing."""
    asked = reply.headers.get("retry-after", "")
    is_passing = reply.status_code in (502, 504) or (reply.status_code == 503 and asked)
    if not (reply.status_code == 429 or (repeatable and is_passing)):
        return None
    with suppress(ValueError):
        return int(asked) if asked.isdecimal() else max(0, _seconds_until(asked))
    return otherwise


def _seconds_until(date: str) -> float:
    return parsedate_to_datetime(date).timestamp() - time.time()


def _as_field(value: list[Any] | dict[str, Any]) -> str | list[str]:
    """A list repeats its field, unless it is too long for a form. A lone comma is an empty list."""
    if isinstance(value, dict):
        return json.dumps(value)
    texts = [str(each) for each in value] or [","]
    return json.dumps(texts) if len(texts) > MOST_REPEATED_FIELDS else texts
