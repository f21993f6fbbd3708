"""What a client's `Accept` and `Accept-Encoding` headers prefer."""

import re
from functools import lru_cache

_WEIGHT = re.compile(r";\s*q\s*=\s*([01](?:\.\d*)?)")


@lru_cache(maxsize=64)
def prefers(accept: str, offer: str, usual: str) -> bool:
    """Whether the header names `offer` and ranks it above `usual`: by weight, then by order."""
    ranks: dict[str, tuple[float, int]] = {}
    for position, entry in enumerate(accept.lower().split(",")):
        weight = float(found[1]) if (found := _WEIGHT.search(entry)) else 1.0
        ranks.setdefault(entry.partition(";")[0].strip(), (weight, -position))
    if offer not in ranks or not ranks[offer][0]:
        return False
    if usual in ranks:
        return ranks[offer] > ranks[usual]
    wildcards = (f"{usual.partition('/')[0]}/*", "*/*", "*")
    return ranks[offer][0] >= next((ranks[each][0] for each in wildcards if each in ranks), 0)
