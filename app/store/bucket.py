"""Files in an S3 bucket."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import IO, Any
from urllib.parse import parse_qsl, unquote, urlsplit

import obstore
from obstore.exceptions import BaseError
from obstore.store import S3Store

from separatrix.app.errors import StartupError, UnavailableError

SILENCE_SECONDS = 30
_FORM = "SEPARATRIX_STORAGE_URL must look like s3://bucket/prefix?endpoint=...&region=..."


class Bucket:
    """Credentials, region and endpoint come from the URL, or from the usual AWS_* variables."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            config: Any = dict(parse_qsl(parts.query))
            if parts.scheme != "s3" or not parts.hostname or "@" in parts.path + parts.query:
                raise ValueError
            # Files are deleted one at a time anyway, and some stores have no bulk delete.
            config["disable_bulk_delete"] = True
            if parts.username and parts.password:
                config["access_key_id"] = unquote(parts.username)
                config["secret_access_key"] = unquote(parts.password)
            self._store = S3Store(
                parts.hostname,
                prefix=parts.path.strip("/") or None,
                config=config,
                client_options={
                    "allow_http": True,
                    "connect_timeout": timedelta(seconds=3),
                    "read_timeout": timedelta(seconds=SILENCE_SECONDS),
                    # This one bounds a whole download, whatever its size, and cannot be unset.
                    "timeout": timedelta(days=1),
                },
                retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=10)},
            )
        except (ValueError, TypeError, BaseError):
            raise StartupError(f"{_FORM}, with any special characters percent-encoded") from None
        self._secrets = [v for k, v in config.items() if "key" in k or "token" in k]

    def upload(self, file: Path | bytes, key: str) -> None:
        with self._translated():
            # Each part of 5 MB must be answered in time, so few of them share the link.
            obstore.put(self._store, key, file, max_concurrency=2)

    def download(self, key: str, file: IO[bytes]) -> bool:
        """False if there is no such file."""
        with self._translated():
            try:
                for chunk in obstore.get(self._store, key).stream():
                    file.write(chunk)
            except FileNotFoundError:
                return False
        return True

    def has(self, key: str) -> bool:
        with self._translated(), suppress(FileNotFoundError):
            return bool(obstore.head(self._store, key))
        return False

    def list(self, folder: str) -> dict[str, datetime]:
        """When each file in a folder was written, by its name there."""
        with self._translated():
            found = obstore.list(self._store, folder).collect()
        return {each["path"].rpartition("/")[2]: each["last_modified"] for each in found}

    def delete(self, key: str) -> None:
        with self._translated(), suppress(FileNotFoundError):
            obstore.delete(self._store, key)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, FileNotFoundError) as error:
            cause = str(error).partition("\n")[0]
            for secret in self._secrets:
                cause = cause.replace(secret, "***")
            raise UnavailableError(f"the object store is unavailable: {cause:.400}") from None
