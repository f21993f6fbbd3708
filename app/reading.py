"""The base of every request that may bring a table."""

from app.tables import ReadOptions


class WithReadOptions(ReadOptions):
    def reading(self) -> ReadOptions:
        return ReadOptions(**{name: getattr(self, name) for name in ReadOptions.model_fields})
