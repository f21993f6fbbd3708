"""Every setting. Each is also an environment variable: `data_dir` is SEPARATRIX_DATA_DIR."""

import math
import os
from contextlib import suppress
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from separatrix.app.errors import StartupError
from separatrix.models.recipe import DEFAULT_ENCODER
from separatrix.models.tables.limits import Limits
from separatrix.models.wording import how_to_install

PREFIX = "SEPARATRIX_"
MB = 1024 * 1024


def _split(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


CommaSeparated = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]


def memory_limit(root: Path = Path("/")) -> float:
    """In bytes: what Linux allows this container or systemd unit, or a group above it."""
    limit = math.inf
    with suppress(FileNotFoundError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            # Version 1 names its controllers, and version 2 does not.
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for each in (Path(group), *Path(group).parents):
                folder = root / "sys/fs/cgroup" / controllers / each.relative_to("/")
                with suppress(OSError, ValueError):  # There is no such file, or it says "max".
                    limit = min(limit, int((folder / name).read_text()))
    return limit


def _within_container(default_mb: float, share: float) -> Any:
    """A default that shrinks to each worker's part of a share of the container's memory."""

    def default(settings: dict[str, Any]) -> float:
        return min(default_mb, share * memory_limit() / MB / settings.get("workers", 1))

    return Field(default_factory=default)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    port_variable: str = ""
    workers: PositiveInt = 1
    model: Path | None = None
    data_dir: Path = Path("data")
    allow_network_folder: bool = False
    root_path: Annotated[str, Field(pattern=r"^(/[\w.~-]+)*$")] = ""
    default_model: str = "softmax"
    access_log: bool = True
    log_format: Literal["text", "json"] = "text"
    # Longer than a proxy keeps an idle connection, or we could close one just as it is reused.
    keep_alive_seconds: PositiveInt = 130
    receive_seconds: PositiveFloat = 60
    stop_delay_seconds: Annotated[float, Field(ge=0)] = 0
    model_memory_mb: PositiveFloat = _within_container(1024, share=1 / 8)

    database_url: SecretStr | None = None
    storage_url: SecretStr | None = None
    dask_scheduler: SecretStr | None = None
    run_jobs: bool = True

    admin_key: SecretStr | None = None
    predict_key: SecretStr | None = None
    open_admin: bool = False
    allowed_hosts: CommaSeparated = ()
    cors_origins: CommaSeparated = ()

    max_body_mb: PositiveFloat = 64
    max_upload_mb: PositiveFloat = 1024
    max_unpacked_mb: PositiveFloat = 2048
    max_rows: PositiveInt = 10_000_000
    max_request_rows: PositiveInt = 500_000
    log_buffer_mb: PositiveFloat = 32
    max_explained_rows: PositiveInt = 1000
    max_explain_seconds: PositiveFloat = 30
    max_columns: PositiveInt = 20_000
    max_cells: PositiveInt = 200_000_000
    max_classes: PositiveInt = 300
    max_json_depth: PositiveInt = 32
    max_heavy_requests: PositiveInt = 8
    helpers: PositiveInt = 2

    embedding_model: str = DEFAULT_ENCODER
    time_limit: PositiveFloat = 3600
    job_memory_mb: PositiveFloat = _within_container(8192, share=1 / 2)
    max_queued_jobs: PositiveInt = 32
    max_attempts: PositiveInt = 3
    kept_jobs: PositiveInt = 1000
    lease_seconds: PositiveFloat = 10

    @model_validator(mode="before")
    @classmethod
    def _find_port(cls, given: dict[str, Any]) -> dict[str, Any]:
        # Kubernetes puts the address of a Service named separatrix in SEPARATRIX_PORT.
        if str(given.get("port")).startswith("tcp://"):
            del given["port"]
        if "port" not in given and (port := os.environ.get(name := given.get("port_variable", ""))):
            if not (port.isdecimal() and int(port) <= 65535):
                raise StartupError(f"bad setting {name}: it must be a number from 0 to 65535")
            given["port"] = port
        return given

    @property
    def database_file(self) -> Path:
        return self.data_dir.absolute() / "separatrix.db"

    def table_limits(self, *, predicting: bool = False) -> Limits:
        """The library's limits, with the names that messages are to give them."""
        names = {limit.name: limit.name for limit in fields(Limits) if limit.name != "settings"}
        if predicting:
            names["max_rows"] = "max_request_rows"
        return Limits(
            **{limit: getattr(self, name) for limit, name in names.items()},
            settings={limit: PREFIX + name.upper() for limit, name in names.items()},
        )

    def embedded(self, data_dir: Path) -> Self:
        """The same settings, for a backup or a store to copy, which is wholly in this folder."""
        local = {"database_url": None, "storage_url": None, "allow_network_folder": True}
        return self.model_copy(update={"data_dir": data_dir, **local})

    def require_safe_to_serve(self) -> None:
        # A key that each replica made for itself would work on that replica alone.
        if self.database_url and not (self.admin_key or self.open_admin):
            raise StartupError(
                "a shared database needs SEPARATRIX_ADMIN_KEY, or SEPARATRIX_OPEN_ADMIN=true"
            )

    def require_existing_store(self) -> None:
        if not (self.database_url or self.database_file.exists()):
            raise StartupError(f"{self.data_dir} is not a data folder: it has no separatrix.db")


def load_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        name = PREFIX + str(first["loc"][0]).upper()
        raise StartupError(f"bad setting {name}: {first['msg']}") from None


def require_extra(extra: str, module: str, setting: str) -> None:
    if find_spec(module) is None:
        raise StartupError(f"SEPARATRIX_{setting} needs an extra; {how_to_install(extra)}")
