"""A revision is a list of files, deletions have a time, and copies of a database meet."""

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


def upgrade() -> None:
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
        sa.ForeignKeyConstraint(
            ["name", "revision"], ["datasets.name", "datasets.revision"], ondelete="CASCADE"
        ),
    )
    op.execute(
        "INSERT INTO parts (name, revision, position, blob_key, sha256, size) "
        "SELECT name, revision, 0, blob_key, sha256, size FROM datasets"
    )
    op.drop_column("datasets", "blob_key")
    op.add_column("datasets", sa.Column("last_number", sa.Integer))
    op.add_column("models", sa.Column("deleted_at", sa.Double))
    op.create_table(
        "heartbeats",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("created_at", sa.Double, nullable=False),
    )
