"""The results of evaluations, by which a model's score can be followed over time."""

from sqlalchemy import delete, exists, func, insert, select

from separatrix.app.store.database import Database, now
from separatrix.app.store.registry import is_version, require_model
from separatrix.app.store.schema import evaluations
from separatrix.schemas.records import Evaluation, PastEvaluation

KEPT_EVALUATIONS = 1000


class Evaluations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, result: Evaluation) -> None:
        own, numbers = evaluations.c.name == result.model, evaluations.c.number
        still_exists = select(exists().where(is_version(result.model, result.version)))
        with self._database.writing() as connection:
            if not connection.scalar(still_exists):
                return
            number = 1 + (connection.scalar(select(func.max(numbers)).where(own)) or 0)
            row = {"name": result.model, "number": number, "result": result.model_dump(mode="json")}
            connection.execute(insert(evaluations).values(**row, created_at=now(connection)))
            connection.execute(delete(evaluations).where(own, numbers <= number - KEPT_EVALUATIONS))

    def page(self, name: str, limit: int, offset: int) -> tuple[list[PastEvaluation], int]:
        """Newest first."""
        own = select(evaluations).filter_by(name=name)
        newest = own.order_by(evaluations.c.number.desc()).limit(limit).offset(offset)
        with self._database.reading() as connection:
            require_model(connection, name)
            rows = connection.execute(newest)
            found = [PastEvaluation(**row.result, created_at=row.created_at) for row in rows]
            return found, connection.scalar(select(func.count()).select_from(own.subquery())) or 0
