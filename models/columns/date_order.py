"""Whether a training table's dates have the day or the month first."""

from collections.abc import Sequence

from separatrix.models.columns.roles import Roles
from separatrix.models.tables.table import Column
from separatrix.models.tables.times import Order, possible_orders


def settle_orders(columns: Sequence[Column], roles: Roles) -> dict[str, Order | None]:
    """By column; one that stays in doubt is left out of the result.

    Its own values decide, then the option, then the previous version, then the other columns.
    """
    possible = {column.name: possible_orders(column.text().values) for column in columns}
    shown = {orders[0] for orders in possible.values() if orders and len(orders) == 1}
    given: Order | None = None if roles.day_first is None else "dmy" if roles.day_first else "mdy"
    settled: dict[str, Order | None] = {}
    for name, orders in possible.items():
        hints = [given, roles.earlier_orders.get(name), *(shown if len(shown) == 1 else ())]
        if orders is None:
            settled[name] = given
        elif len(orders) == 1:
            settled[name] = orders[0]
        elif fitting := [hint for hint in hints if hint in orders]:
            settled[name] = fitting[0]
    return settled
