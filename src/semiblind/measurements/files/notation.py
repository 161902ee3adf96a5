"""Numbers as people write them, and text that a spreadsheet must not run."""

import math
import re
from unicodedata import normalize

MISSING = frozenset({"", "-", "--", "nan", "na", "n/a", "#n/a", "null", "none"})

_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2014\u2019", "---'")
_GROUPED = re.compile(
    r"([+-]?[1-9]\d{0,2}(?P<group>[,.'\s])\d{3}(?:(?P=group)\d{3})*)(?:(?!(?P=group))[.,](\d+))?"
)
_ONE_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def parse_number(cell: str) -> float:
    """NaN if missing. A lone comma or point is the decimal mark. Raises ValueError."""
    if "_" in cell:
        raise ValueError(cell)
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        text = normalize("NFKC", cell).strip().translate(_TYPOGRAPHY)
    if text.casefold() in MISSING:
        return math.nan
    grouped = _GROUPED.fullmatch(text)
    if grouped and not _ONE_MARK.fullmatch(text):
        return float(f"{grouped[1].replace(grouped['group'], '')}.{grouped[3] or 0}")
    return float(text.replace(",", "."))


def may_be_thousands(cell: str) -> bool:
    """Whether the cell is like 1,234 or 1.234, which only the file's other numbers can settle."""
    return _ONE_MARK.fullmatch(cell.strip().translate(_TYPOGRAPHY)) is not None


def has_decimal_comma(cell: str) -> bool:
    return cell.count(",") == 1 and cell.rfind(",") > cell.rfind(".")


def protect(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unprotect(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def as_text(value: object) -> str:
    """A workbook's or DataFrame's value as CSV would hold it, with 7.0 as 7."""
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    return "" if value is None else str(value)


def number_or_nan(cell: str) -> float:
    try:
        return parse_number(cell)
    except ValueError:
        return math.nan


def printable(text: str, limit: int = 60) -> str:
    """A user's text, safe and short enough for a message."""
    shown = "".join(char if char.isprintable() else " " for char in text[:limit])
    return shown + "..." * (len(text) > limit)
