"""How requests and settings meet the table readers."""

from app.settings import Settings
from app.tables import Limits, ReadOptions


class WithReadOptions(ReadOptions, defer_build=True):
    """The base of every request that may bring a table."""

    def reading(self) -> ReadOptions:
        return ReadOptions(**{name: getattr(self, name) for name in ReadOptions.model_fields})


def table_limits(settings: Settings, *, predicting: bool = False) -> Limits:
    return Limits(
        max_unpacked_mb=settings.max_unpacked_mb,
        max_rows=settings.max_request_rows if predicting else settings.max_rows,
        rows_setting="MAX_REQUEST_ROWS" if predicting else "MAX_ROWS",
        max_columns=settings.max_columns,
        max_cells=settings.max_cells,
        max_json_depth=settings.max_json_depth,
    )
