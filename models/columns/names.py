"""What a column's name suggests that it holds."""

import re
from typing import Literal

Hint = Literal["index", "id", "serial", "code", "count", "quantity"]
"""`serial` is a key only if its values hardly repeat.
`count` is a quantity unless it numbers the rows, as `num_client` may."""

_INDEX = re.compile(
    r"(unnamed.*|index|idx|(index)?level\d|row(id|names?|num|number|no)?|serial|pk)?"
)
# What R and Spark call a column that has no name.
_DEFAULT_NAME = re.compile(r"X(\.\d)?|\.\.\.\d|V1|_c0")
_ENTITY = (
    r"(customer|cust|client|user|patient|passenger|order|record|sample|account|acct|employee|item"
    r"|product|store|session|transaction|member|student|loan|case|subject|resp|respondent|invoice"
    r"|policy|claim)"
)
_JOINED_ID = re.compile(rf"{_ENTITY}id")
_JOINED_SERIAL = re.compile(rf"{_ENTITY}(no|nr|num|number)|\w*nummer")


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_IDS = _set("id uuid guid identifier")
_SERIALS = _set(
    "key no nr nbr num number ref reference serial phone telephone tel fax ssn iban isbn barcode "
    "msisdn imei mrn"
)
_CODES_WITH_A_POINT = _set("code icd diag diagnosis nace")
_CODES = _CODES_WITH_A_POINT | _set(
    "zip zipcode postcode postalcode postal pincode plz fips naics sic isic cpt drg mcc sku"
)
_TOTALS = _set("n num number no nr nb count total sum avg average mean median min max pct freq")
_LINKS = _set("of at per since to by in from until before after")
_QUANTITIES = _set(
    "price cost amount amt salary income revenue sales balance value fee fare total count size "
    "area weight mass height length distance population score rate age duration time timestamp ts "
    "epoch date datetime year years month months week weeks day days hour hours minutes seconds ms"
)


def name_hint(name: str) -> Hint | None:
    """Goes mostly by the last word: `price_id` is an ID, and `zip_income` a quantity."""
    if _INDEX.fullmatch(re.sub(r"[\W_]", "", name).casefold()):
        return "index"
    words = _words(name)
    if not words:
        return None
    first, last = words[0], words[-1]
    # The area in `area_code` is a place.
    measures = any(word in _QUANTITIES and word != "area" for word in words)
    if last in _IDS or first == "id" or _JOINED_ID.fullmatch("".join(words)):
        # The numbers in `year_id` have an order, and `id_07` may be any hidden variable.
        return "serial" if measures or (len(words) == 1 and name[-1].isdigit()) else "id"
    if last in _QUANTITIES:
        return "quantity"
    if len(words) > 1 and (first in _TOTALS or not _LINKS.isdisjoint(words[1:-1])):
        return "count"
    if last in _CODES:
        return "serial" if measures else "code"
    if last in _SERIALS or _JOINED_SERIAL.fullmatch(last) or name.endswith("#"):
        return "serial"
    return "serial" if "nr" in words[1:] or "id" in words else None


def is_id_like(name: str) -> bool:
    """Whether a column of this name may be a row's key, when nothing is known of its values."""
    words = _words(name)
    is_key = name_hint(name) in ("index", "id", "serial")
    return is_key or bool(words and words[-1] in ("code", "key", "no", "nr", "number"))


def is_default_name(name: str) -> bool:
    return _DEFAULT_NAME.fullmatch(name) is not None


def may_have_a_point(name: str) -> bool:
    """Whether codes of this name can look like fractions, as the diagnosis 250.01 does."""
    return not _CODES_WITH_A_POINT.isdisjoint(_words(name))


def _words(name: str) -> list[str]:
    """The words of `LoanNr_ChkDgt`, `ZIPCode` or `icd9`, in lower case and without digits."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W\d_]+", spaced.casefold())
