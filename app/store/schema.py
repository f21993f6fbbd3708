"""The tables as they are today. A change here needs a migration, and a new `REVISION`."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    false,
    text,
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
    Column("last_evaluation", Integer),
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
    Column("encoder_key", String),
    Column("encoder_sha256", String),
    Column("encoder_size", BigInteger),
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
    Column("outcomes_at", Double),
    Column("original_sha256", String),
    Column("added_at", Double, nullable=False),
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

# `position` is the row's in the table with this SHA-256, which several versions may share.
# `row_name` finds it in every table that has grown from the same `upload`.
corrections = Table(
    "corrections",
    metadata,
    Column("name", String, ForeignKey("models.name"), primary_key=True),
    Column("sha256", String, primary_key=True),
    Column("target", String, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("upload", String, nullable=False),
    Column("row_name", String, nullable=False),
    Column("label", String, nullable=False),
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

# IDs sort by time only if they are compared byte by byte.
_ID = String().with_variant(String(collation="C"), "postgresql")


def _of_log() -> Column[str]:
    return Column("name", String, ForeignKey("logs.name", ondelete="CASCADE"), primary_key=True)


def _index(name: str, condition: str, *columns: str) -> Index:
    where = text(condition)
    return Index(
        f"predictions_{name}", "name", *columns, sqlite_where=where, postgresql_where=where
    )


# A model has a row here while its log is on. `taken_at` is when a job last took its outcomes.
logs = Table(
    "logs",
    metadata,
    Column("name", String, ForeignKey("models.name"), primary_key=True),
    Column("salt", Integer, nullable=False),
    Column("keep_days", Double, nullable=False),
    Column("sample", Double, nullable=False),
    Column("retrain_after", Integer),
    Column("dropped", BigInteger, nullable=False),
    Column("taken_at", Double, nullable=False),
    Column("claimed_until", Double),
    Column("last_job", String),
    Column("retrain_error", String),
)

# `digest` is a hash of the key, or else of the features. A new row enters few of the indexes.
predictions = Table(
    "predictions",
    metadata,
    _of_log(),
    Column("id", _ID, primary_key=True),
    Column("created_at", Double, nullable=False),
    Column("version", Integer, nullable=False),
    Column("key", String),
    Column("digest", BigInteger, nullable=False),
    Column("prediction", String, nullable=False),
    Column("probability", Double),
    Column("margin", Double, nullable=False),
    Column("stratum", String, nullable=False),
    Column("label", String),
    Column("labelled_at", Double),
    Column("features", String, nullable=False),
    _index("doubtful", "label IS NULL", "margin"),
    _index("labelled", "label IS NOT NULL", "version", "id"),
    _index("outcomes", "label IS NOT NULL", "labelled_at"),
    _index("twins", "label IS NOT NULL", "digest"),
    _index("keys", "key IS NOT NULL", "digest"),
)

# The rows of `predictions` counted, with the sums of their probabilities and of the squares.
tallies = Table(
    "tallies",
    metadata,
    _of_log(),
    Column("day", Integer, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("stratum", String, primary_key=True),
    Column("state", String, primary_key=True),
    Column("rows", BigInteger, nullable=False),
    Column("probability", Double, nullable=False),
    Column("squares", Double, nullable=False),
)

# Outcomes that came before their rows were written.
early_outcomes = Table(
    "early_outcomes",
    metadata,
    _of_log(),
    Column("id", _ID, primary_key=True),
    Column("label", String, nullable=False),
    Column("created_at", Double, nullable=False),
)

# The IDs and the digests of keys that were just erased, whose rows a worker may still hold.
erasures = Table(
    "erasures",
    metadata,
    _of_log(),
    Column("subject", String, primary_key=True),
    Column("created_at", Double, nullable=False),
)

# The rows that retrainings have copied. It outlives the log, as the copies do.
taken_outcomes = Table(
    "taken_outcomes",
    metadata,
    Column("name", String, ForeignKey("models.name"), primary_key=True),
    Column("id", _ID, primary_key=True),
    Column("digest", BigInteger, nullable=False),
    Column("taken_at", Double, nullable=False),
    Column("withdrawn_at", Double),
)
