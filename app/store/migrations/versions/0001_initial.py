"""Models, their versions, data sets, traffic counts and jobs."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    identity = op.create_table("identity", sa.Column("id", sa.String, primary_key=True))
    op.bulk_insert(identity, [{"id": secrets.token_hex(4)}])
    op.create_table(
        "models",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("last_version", sa.Integer, nullable=False),
        sa.Column("changes", sa.BigInteger, nullable=False),
        sa.Column("live_version", sa.Integer),
        sa.Column("canary_version", sa.Integer),
        sa.Column("canary_percent", sa.Double),
        sa.Column("previously_live", sa.JSON, nullable=False),
    )
    op.create_table(
        "versions",
        sa.Column("name", sa.String, sa.ForeignKey("models.name"), primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("blob_key", sa.String, nullable=False),
        sa.Column("sha256", sa.String, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("signature", sa.String, nullable=False),
        sa.Column("card", sa.JSON, nullable=False),
        sa.Column("held_back", sa.JSON),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.create_table(
        "datasets",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("revision", sa.Integer, primary_key=True),
        sa.Column("blob_key", sa.String, nullable=False),
        sa.Column("sha256", sa.String, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("rows", sa.BigInteger, nullable=False),
        sa.Column("summary", sa.JSON, nullable=False),
        sa.Column("uploaded_for", sa.String),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.create_table(
        "traffic",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("period", sa.BigInteger, primary_key=True, index=True),
        sa.Column("counts", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(
            ["name", "version"], ["versions.name", "versions.version"], ondelete="CASCADE"
        ),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("status", sa.String, nullable=False, index=True),
        sa.Column("spec", sa.JSON, nullable=False),
        sa.Column("phase", sa.String, nullable=False),
        sa.Column("fraction", sa.Double, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("lease", sa.String),
        sa.Column("lease_until", sa.Double),
        sa.Column("problem", sa.JSON),
        sa.Column("published", sa.JSON, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("started_at", sa.Double),
        sa.Column("finished_at", sa.Double),
    )
