"""Calls to the service."""

import os
from collections.abc import Mapping
from typing import IO, Any
from urllib.parse import quote

import httpx

from separatrix.cli.failure import CommandError

Upload = tuple[str, IO[bytes] | bytes]


class Client:
    def __init__(self, url: str, *, predicting: bool = False) -> None:
        names = ["SEPARATRIX_PREDICT_KEY", "SEPARATRIX_ADMIN_KEY"]
        key = next(filter(None, map(os.environ.get, names if predicting else names[::-1])), None)
        try:
            self._http = httpx.Client(
                base_url=url if "://" in url else f"http://{url}",
                headers={b"X-API-Key": key.strip().encode()} if key else {},
                timeout=httpx.Timeout(None, connect=5),
            )
        except httpx.InvalidURL as error:
            raise CommandError(f"--url is not a URL: {error}") from None

    def send(
        self,
        method: str,
        *path: object,
        options: Mapping[str, Any] | None = None,
        file: Upload | None = None,
        json: object = None,
        accept: str = "application/json",
    ) -> httpx.Response:
        """Raises `CommandError` for anything but success. Options that are None are not sent."""
        where = self._http.base_url.copy_with(userinfo=b"")
        try:
            reply = self._http.request(
                method,
                "/".join(quote(str(part), safe="").replace(".", "%2E") for part in path),
                params={k: v for k, v in (options or {}).items() if v is not None},
                files={"file": file} if file else None,
                json=json,
                headers={"Accept": accept},
            )
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise CommandError(
                f"no service answers at {where} ({error}); start one with `separatrix serve`, "
                "or point to one with --url"
            ) from None
        except httpx.HTTPError as error:
            raise CommandError(f"the call to {where} failed: {error}") from None
        if not reply.is_success:
            raise CommandError(_cause(reply), reply.status_code)
        return reply

    def call(self, method: str, *path: object, **details: Any) -> Any:
        try:
            return self.send(method, *path, **details).json()
        except ValueError:
            raise CommandError("the reply is not JSON; is --url a Separatrix service?") from None


def _cause(reply: httpx.Response) -> str:
    try:
        cause = str(reply.json()["error"])
    except (ValueError, LookupError, TypeError):
        return f"the server answered {reply.status_code} {reply.reason_phrase}"
    hint = "; this command takes it from SEPARATRIX_ADMIN_KEY or SEPARATRIX_PREDICT_KEY"
    return cause + hint if reply.status_code == 401 else cause
