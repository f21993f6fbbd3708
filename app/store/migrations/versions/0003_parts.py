"""A revision is a list of files, deletions have a time, and copies of a database meet."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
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
