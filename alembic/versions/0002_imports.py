"""Imported logs."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    agent = sa.ForeignKey("agents.id", ondelete="CASCADE")
    op.create_table(
        "imports",
        sa.Column("agent_id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), agent),
        sa.Column("version", sa.BigInteger),
        sa.Column("record", sa.Text, nullable=False),
        sa.Column("episodes", sa.LargeBinary, nullable=False),
        sa.Column("steps", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("agent_id", "version"),
    )
    if op.get_bind().dialect.name == "postgresql":  # They come compressed.
        op.execute("ALTER TABLE imports ALTER steps SET STORAGE EXTERNAL")


def downgrade() -> None:
    op.drop_table("imports")
