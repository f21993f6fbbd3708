"""A revision is a list of files, deletions have a time, copies meet, and models have logs."""

import re

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_ADVICE = r"; [^;]* PUT /models/\S+/live$"


def _record_releases() -> None:
    """Before, only the reason to keep a version back was recorded, and only until its release."""
    op.add_column("versions", sa.Column("release", sa.JSON))
    op.add_column(
        "versions", sa.Column("imported", sa.Boolean, nullable=False, server_default=sa.false())
    )
    keys = sa.column("name", sa.String), sa.column("version", sa.Integer)
    held_back, release = sa.column("held_back", sa.JSON), sa.column("release", sa.JSON)
    versions, connection = sa.table("versions", *keys, held_back, release), op.get_bind()
    message = "put in service by an earlier Separatrix, which did not record why"
    connection.execute(
        versions.update().values(
            release={"live": True, "reason": "not_recorded", "message": message}
        )
    )
    for name, number, held in connection.execute(sa.select(*keys, held_back)).all():
        if held:
            message = re.sub(_ADVICE, "", held["message"])
            decision = {"live": False, "reason": held["code"], "message": message}
            row = versions.update().filter_by(name=name, version=number)
            connection.execute(row.values(release=decision))


# IDs sort by time only if they are compared byte by byte.
_ID = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def _of_log() -> sa.Column[str]:
    return sa.Column(
        "name", sa.String, sa.ForeignKey("logs.name", ondelete="CASCADE"), primary_key=True
    )


def _index(name: str, condition: str, *columns: str) -> sa.Index:
    where = sa.text(condition)
    return sa.Index(
        f"predictions_{name}", "name", *columns, sqlite_where=where, postgresql_where=where
    )


def _create_log() -> None:
    op.create_table(
        "logs",
        sa.Column("name", sa.String, sa.ForeignKey("models.name"), primary_key=True),
        sa.Column("salt", sa.Integer, nullable=False),
        sa.Column("keep_days", sa.Double, nullable=False),
        sa.Column("sample", sa.Double, nullable=False),
        sa.Column("retrain_after", sa.Integer),
        sa.Column("dropped", sa.BigInteger, nullable=False),
        sa.Column("taken_at", sa.Double, nullable=False),
        sa.Column("claimed_until", sa.Double),
        sa.Column("last_job", sa.String),
        sa.Column("retrain_error", sa.String),
    )
    op.create_table(
        "predictions",
        _of_log(),
        sa.Column("id", _ID, primary_key=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("key", sa.String),
        sa.Column("digest", sa.BigInteger, nullable=False),
        sa.Column("prediction", sa.String, nullable=False),
        sa.Column("probability", sa.Double),
        sa.Column("margin", sa.Double, nullable=False),
        sa.Column("stratum", sa.String, nullable=False),
        sa.Column("label", sa.String),
        sa.Column("labelled_at", sa.Double),
        sa.Column("features", sa.String, nullable=False),
        _index("doubtful", "label IS NULL", "margin"),
        _index("labelled", "label IS NOT NULL", "version", "id"),
        _index("outcomes", "label IS NOT NULL", "labelled_at"),
        _index("twins", "label IS NOT NULL", "digest"),
        _index("keys", "key IS NOT NULL", "digest"),
    )
    op.create_table(
        "tallies",
        _of_log(),
        sa.Column("day", sa.Integer, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("stratum", sa.String, primary_key=True),
        sa.Column("state", sa.String, primary_key=True),
        sa.Column("rows", sa.BigInteger, nullable=False),
        sa.Column("probability", sa.Double, nullable=False),
        sa.Column("squares", sa.Double, nullable=False),
    )
    op.create_table(
        "early_outcomes",
        _of_log(),
        sa.Column("id", _ID, primary_key=True),
        sa.Column("label", sa.String, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.create_table(
        "erasures",
        _of_log(),
        sa.Column("subject", sa.String, primary_key=True),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.create_table(
        "taken_outcomes",
        sa.Column("name", sa.String, sa.ForeignKey("models.name"), primary_key=True),
        sa.Column("id", _ID, primary_key=True),
        sa.Column("digest", sa.BigInteger, nullable=False),
        sa.Column("taken_at", sa.Double, nullable=False),
        sa.Column("withdrawn_at", sa.Double),
    )


def upgrade() -> None:
    _create_log()
    _record_releases()
    op.create_table(
        "parts",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("revision", sa.Integer, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("blob_key", sa.String, nullable=False),
        sa.Column("sha256", sa.String, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("key_column", sa.String),
        sa.Column("outcomes_at", sa.Double),
        sa.Column("original_sha256", sa.String),
        sa.Column("added_at", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(
            ["name", "revision"], ["datasets.name", "datasets.revision"], ondelete="CASCADE"
        ),
    )
    op.create_table(
        "corrections",
        sa.Column("name", sa.String, sa.ForeignKey("models.name"), primary_key=True),
        sa.Column("sha256", sa.String, primary_key=True),
        sa.Column("target", sa.String, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("upload", sa.String, nullable=False),
        sa.Column("row_name", sa.String, nullable=False),
        sa.Column("label", sa.String, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.execute(
        "INSERT INTO parts (name, revision, position, blob_key, sha256, size, added_at) "
        "SELECT name, revision, 0, blob_key, sha256, size, created_at FROM datasets"
    )
    op.drop_column("datasets", "blob_key")
    op.add_column("datasets", sa.Column("last_number", sa.Integer))
    op.add_column("versions", sa.Column("encoder_key", sa.String))
    op.add_column("versions", sa.Column("encoder_sha256", sa.String))
    op.add_column("versions", sa.Column("encoder_size", sa.BigInteger))
    op.add_column("models", sa.Column("deleted_at", sa.Double))
    op.add_column("models", sa.Column("last_evaluation", sa.Integer))
    op.execute(
        "UPDATE models SET last_evaluation = "
        "(SELECT max(number) FROM evaluations WHERE evaluations.name = models.name)"
    )
    op.create_table(
        "heartbeats",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("created_at", sa.Double, nullable=False),
    )
