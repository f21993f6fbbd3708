"""What a column's name suggests that it holds."""

import re

_ID_NAMES = {"index", "idx", "row", "rowid", "rowname", "rownames", "rownum", "serial", "pk"}
_ID_OF = r"(customer|client|user|patient|passenger|order|record|sample|account|employee|item)id"


def is_id_like(name: str) -> bool:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    if not words or words[0] in ("id", "unnamed"):
        return True
    if words[-1] in ("id", "uuid", "guid", "key", "no", "nr", "number", "code"):
        return True
    return "".join(words) in _ID_NAMES or re.fullmatch(_ID_OF, "".join(words)) is not None
