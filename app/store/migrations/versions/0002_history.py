"""Evaluations, latest batches and the list of files. Versions are compared by their cards."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.drop_column("versions", "signature")
    op.create_table(
        "files",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("owner", sa.String),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.execute(
        "INSERT INTO files (key, created_at) "
        "SELECT blob_key, 0 FROM versions UNION SELECT blob_key, 0 FROM datasets"
    )
    op.create_table(
        "evaluations",
        sa.Column("name", sa.String, sa.ForeignKey("models.name"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("result", sa.JSON, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.create_table(
        "latest_batches",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("counts", sa.LargeBinary, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(
            ["name", "version"], ["versions.name", "versions.version"], ondelete="CASCADE"
        ),
    )
