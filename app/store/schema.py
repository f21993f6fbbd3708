"""The tables as they are today. A change here needs a migration, and a new `REVISION`."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    false,
)

REVISION = "0003"

metadata = MetaData()


def _blob_columns() -> list[Column[str] | Column[int]]:
    return [
        Column("blob_key", String, nullable=False),
        Column("sha256", String, nullable=False),
        Column("size", BigInteger, nullable=False),
    ]


identity = Table("identity", metadata, Column("id", String, primary_key=True))

files = Table(
    "files",
    metadata,
    Column("key", String, primary_key=True),
    Column("owner", String),
    Column("created_at", Double, nullable=False),
)

heartbeats = Table(
    "heartbeats",
    metadata,
    Column("id", String, primary_key=True),
    Column("created_at", Double, nullable=False),
)

# A row outlives its versions, so that a deleted model's version numbers are never reused.
models = Table(
    "models",
    metadata,
    Column("name", String, primary_key=True),
    Column("last_version", Integer, nullable=False),
    Column("changes", BigInteger, nullable=False),
    Column("live_version", Integer),
    Column("canary_version", Integer),
    Column("canary_percent", Double),
    Column("previously_live", JSON, nullable=False),
    Column("deleted_at", Double),
)

versions = Table(
    "versions",
    metadata,
    Column("name", String, ForeignKey("models.name"), primary_key=True),
    Column("version", Integer, primary_key=True),
    *_blob_columns(),
    Column("card", JSON, nullable=False),
    Column("release", JSON),
    Column("held_back", JSON(none_as_null=True)),
    Column("imported", Boolean, nullable=False, server_default=false()),
    Column("created_at", Double, nullable=False),
)

datasets = Table(
    "datasets",
    metadata,
    Column("name", String, primary_key=True),
    Column("revision", Integer, primary_key=True),
    Column("sha256", String, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("rows", BigInteger, nullable=False),
    Column("summary", JSON, nullable=False),
    Column("uploaded_for", String),
    Column("created_at", Double, nullable=False),
    # The last number that had been given out when a revision was deleted, so that none is reused.
    Column("last_number", Integer),
)

# The files of a revision, in order. A revision that appends rows shares those of the one before.
parts = Table(
    "parts",
    metadata,
    Column("name", String, primary_key=True),
    Column("revision", Integer, primary_key=True),
    Column("position", Integer, primary_key=True),
    *_blob_columns(),
    Column("key_column", String),
    ForeignKeyConstraint(
        ["name", "revision"], ["datasets.name", "datasets.revision"], ondelete="CASCADE"
    ),
)

traffic = Table(
    "traffic",
    metadata,
    Column("name", String, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("period", BigInteger, primary_key=True, index=True),
    Column("counts", LargeBinary, nullable=False),
    ForeignKeyConstraint(
        ["name", "version"], ["versions.name", "versions.version"], ondelete="CASCADE"
    ),
)

latest_batches = Table(
    "latest_batches",
    metadata,
    Column("name", String, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("counts", LargeBinary, nullable=False),
    Column("created_at", Double, nullable=False),
    ForeignKeyConstraint(
        ["name", "version"], ["versions.name", "versions.version"], ondelete="CASCADE"
    ),
)

# A result outlives its version, so that a model's history stays whole.
evaluations = Table(
    "evaluations",
    metadata,
    Column("name", String, ForeignKey("models.name"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("result", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", String, primary_key=True),
    Column("status", String, nullable=False, index=True),
    Column("spec", JSON, nullable=False),
    Column("phase", String, nullable=False),
    Column("fraction", Double, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("lease", String),
    Column("lease_until", Double),
    Column("problem", JSON(none_as_null=True)),
    Column("published", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
)
