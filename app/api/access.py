"""Who may call what. A route that is not listed here needs the admin key."""

import hmac
import re
from enum import Enum
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.requests import Request

from separatrix.app.api.context import header
from separatrix.app.errors import ForbiddenError, UnauthorizedError
from separatrix.app.keys import is_loopback
from separatrix.app.settings import Settings
from separatrix.models.errors import Detail
from separatrix.models.wording import quoted

_ADMIN_KEY = "the admin key (SEPARATRIX_ADMIN_KEY)"
_PREDICT_KEY = "the predict key (SEPARATRIX_PREDICT_KEY)"
# What a proxy adds to say whom it speaks for, such as X-Forwarded-For or CF-Connecting-IP.
_FORWARDING = re.compile(rb"via|.*forwarded.*|.*-(real|client|connecting)-ip")


class Tier(Enum):
    HEALTH = "open, under any Host"
    PAGE = "open"
    PREDICT = "the predict key, if one is set"
    ADMIN = "the admin key"


_TIER_OF_PATH = {
    "/health": Tier.HEALTH,
    "/ready": Tier.HEALTH,
    "/ping": Tier.HEALTH,
    "/v2/health/live": Tier.HEALTH,
    "/v2/health/ready": Tier.HEALTH,
    "/": Tier.HEALTH,
    "/openapi.json": Tier.PAGE,
    "/docs": Tier.PAGE,
    "/ui": Tier.PAGE,
    "/predict": Tier.PREDICT,
    "/predict_proba": Tier.PREDICT,
    "/invocations": Tier.PREDICT,
    "/version": Tier.PREDICT,
    "/metrics": Tier.PREDICT,
    "/v1/models": Tier.PREDICT,
    "/v2": Tier.PREDICT,
}
_TIER_OF_PREFIX = {
    "/v1/models/": Tier.PREDICT,
    "/v2/": Tier.PREDICT,
    "/docs/": Tier.PAGE,
    "/ui/": Tier.PAGE,
}


def tier_of(path: str) -> Tier:
    if path in _TIER_OF_PATH:
        return _TIER_OF_PATH[path]
    return next((t for prefix, t in _TIER_OF_PREFIX.items() if path.startswith(prefix)), Tier.ADMIN)


class AccessControl:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._admin_key, self._predict_key = (
            key.get_secret_value().encode() if key else None
            for key in (settings.admin_key, settings.predict_key)
        )
        self._hosts = frozenset(map(_hostname, settings.allowed_hosts))
        if settings.model:  # It has no admin calls, and makes no key for them.
            self._main_key = "SEPARATRIX_PREDICT_KEY"
            is_private = bool(self._hosts) or is_loopback(settings.host)
            self._checks_host = is_private and not (self._admin_key or self._predict_key)
        else:
            self._main_key, self._checks_host = "SEPARATRIX_ADMIN_KEY", not self._admin_key
        self._needs_no_key = lru_cache(maxsize=16)(self._check_path_and_host)

    def check(self, request: Request, path: str) -> None:
        if self._needs_no_key(path, header(request, b"host")):
            return
        tier = tier_of(path)
        if path == "/openapi.json" and "model" in request.query_params:
            tier = Tier.ADMIN  # It shows the model's categories.
        if tier is Tier.ADMIN and self._settings.model:
            tier = Tier.PREDICT
        if tier is Tier.PREDICT:
            if not self.may_predict(request):
                raise _unauthorized(request, _PREDICT_KEY)
        elif tier is Tier.ADMIN and self._admin_key is None:
            self._check_arrival(request)
            self._check_origin(request)
        elif tier is Tier.ADMIN and not _presents(request, self._admin_key):
            if _presents(request, self._predict_key):
                raise ForbiddenError(f"this needs {_ADMIN_KEY}; the predict key only predicts")
            raise _unauthorized(request, _ADMIN_KEY).adding(
                "`separatrix key` on the server prints it"
            )

    def may_predict(self, request: Request) -> bool:
        keys = self._predict_key, self._admin_key
        return not self._predict_key or any(_presents(request, key) for key in keys)

    def _check_path_and_host(self, path: str, host: str) -> bool:
        """Whether these two are enough to let a request through."""
        if (tier := tier_of(path)) is Tier.HEALTH:
            return True
        if self._checks_host:
            self._check_host(host)
        return tier is Tier.PREDICT and not self._predict_key

    def _check_host(self, host: str) -> None:
        """Stops DNS rebinding, in which a web page points a name of its own at loopback."""
        name = _hostname(host)
        if host and not (is_loopback(name) or self._hosts & {name, "*"}):
            raise ForbiddenError(
                f"the Host {quoted(host)} is not allowed; add it to SEPARATRIX_ALLOWED_HOSTS, "
                f"or set {self._main_key}"
            )

    def _check_arrival(self, request: Request) -> None:
        address, port = request.scope.get("server") or ("", None)
        on_unix_socket = port is None
        is_forwarded = any(_FORWARDING.fullmatch(name) for name, _ in request.scope["headers"])
        is_local = (on_unix_socket or is_loopback(address)) and not is_forwarded
        if not (is_local or self._settings.open_admin):
            raise ForbiddenError(
                "with no admin key, this is allowed on loopback only, and not through a proxy; "
                "set SEPARATRIX_ADMIN_KEY, or SEPARATRIX_OPEN_ADMIN=true if something else keeps "
                "strangers out"
            )

    def _check_origin(self, request: Request) -> None:
        origin = header(request, b"origin")
        if request.method in ("GET", "HEAD") or origin in self._settings.cors_origins:
            return
        # Sec-Fetch-Site is preferred, since a proxy may have rewritten Host.
        if site := header(request, b"sec-fetch-site"):
            foreign = site not in ("same-origin", "none")
        else:
            foreign = bool(origin) and origin.partition("://")[2] != header(request, b"host")
        if foreign:
            raise ForbiddenError(
                f"a page at {quoted(origin)} may not change anything here; add it to "
                "SEPARATRIX_CORS_ORIGINS, or set SEPARATRIX_ADMIN_KEY"
            )


def _offered_keys(request: Request) -> list[bytes]:
    scheme, _, bearer = header(request, b"authorization").partition(" ")
    offers = (bearer if scheme.lower() == "bearer" else "", header(request, b"x-api-key"))
    return [offer.strip().encode("latin-1") for offer in offers if offer.strip()]


def _presents(request: Request, key: bytes | None) -> bool:
    return key is not None and any(hmac.compare_digest(k, key) for k in _offered_keys(request))


def _unauthorized(request: Request, needed: str) -> UnauthorizedError:
    """Pages tell the two causes apart by the first words of the detail at `key`."""
    cause = "the key is wrong" if _offered_keys(request) else "no key was sent"
    message = f"{cause}; this needs {needed}"
    return UnauthorizedError(
        f"{message}, as `Authorization: Bearer KEY` or `X-API-Key: KEY`",
        [Detail(loc=["key"], message=message)],
    )


def _hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
