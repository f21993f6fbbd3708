"""The results of evaluations, by which a model's score can be followed over time."""

from sqlalchemy import delete, exists, func, insert, select, update

from separatrix.app.errors import NotFoundError
from separatrix.app.store.database import Database, now
from separatrix.app.store.registry import is_version, require_model
from separatrix.app.store.schema import evaluations, models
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
            last = select(models.c.last_evaluation).filter_by(name=result.model)
            number = 1 + (connection.scalar(last) or 0)
            model = update(models).filter_by(name=result.model)
            connection.execute(model.values(last_evaluation=number))
            row = {"name": result.model, "number": number, "result": result.model_dump(mode="json")}
            connection.execute(insert(evaluations).values(**row, created_at=now(connection)))
            connection.execute(delete(evaluations).where(own, numbers <= number - KEPT_EVALUATIONS))

    def delete(self, name: str, number: int) -> None:
        with self._database.writing(essential=True) as connection:
            require_model(connection, name)
            deletion = delete(evaluations).filter_by(name=name, number=number)
            if not connection.execute(deletion).rowcount:
                raise NotFoundError(f"{name} has no evaluation {number}")

    def page(self, name: str, limit: int, offset: int) -> tuple[list[PastEvaluation], int]:
        """Newest first."""
        own = select(evaluations).filter_by(name=name)
        newest = own.order_by(evaluations.c.number.desc()).limit(limit).offset(offset)
        with self._database.reading() as connection:
            require_model(connection, name)
            rows = connection.execute(newest)
            found = [
                PastEvaluation(**row.result, number=row.number, created_at=row.created_at)
                for row in rows
            ]
            return found, connection.scalar(select(func.count()).select_from(own.subquery())) or 0
