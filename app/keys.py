"""The admin key that the service makes for itself when it is exposed without one."""

import ipaddress
import secrets
from pathlib import Path
from tempfile import NamedTemporaryFile

from separatrix.app.settings import Settings
from separatrix.app.store.locks import locked

KEY_FILE = "admin.key"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return host == "localhost"


def key_to_enforce(settings: Settings) -> str | None:
    """The data folder's key, made if need be, if the service would otherwise be open to all."""
    if settings.admin_key or settings.open_admin or is_loopback(settings.host):
        return None
    with locked(settings.data_dir):
        if stored_key(settings) is None:
            # A temporary file is private to its owner, and renaming it is atomic.
            with NamedTemporaryFile("w", dir=settings.data_dir, delete=False) as file:
                file.write(secrets.token_urlsafe(32))
            Path(file.name).replace(settings.data_dir / KEY_FILE)
    return stored_key(settings)


def stored_key(settings: Settings) -> str | None:
    path = settings.data_dir / KEY_FILE
    return (path.read_text().strip() or None) if path.exists() else None
