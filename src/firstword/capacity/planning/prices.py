"""Prices as people type them and as spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from firstword.capacity.planning.costs import EXAMPLE_CURRENCY, MONTH_HOURS
from firstword.core.errors import InvalidRequestError, quoted

MAX_ROWS = 10_000

_LONGEST = 40
_SEPARATORS = ",;\t|"
_SIGNS = {"$": EXAMPLE_CURRENCY, "US$": EXAMPLE_CURRENCY, "€": "EUR", "£": "GBP", "₫": "VND", "đ": "VND", "₹": "INR"}
_CURRENCY = r"[A-Z]{0,2}[$€£¥₫₹₩฿₱₽₺]|đ|zł|kr\.?|[A-Z]{3}"
_AMOUNT = re.compile(
    rf"(?P<before>{_CURRENCY})? ?(?P<number>[.,]?\d[\d.,' ’]*?(?:[eE][+-]?\d\d?)?) ?(?P<after>{_CURRENCY})?"
    r"(?i: ?(?:/|per |an |a ) ?(?P<period>h|hr|hour|mo|month))?"
)
_NAMED_CURRENCY = re.compile(r"US\$|[$€£¥₫₹₩฿₱]|\b(?:USD|EUR|GBP|JPY|CNY|VND|INR|KRW|SGD|HKD|AUD|CAD|CHF|BRL)\b")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_NAME = re.compile(r"\b(card|gpu|hardware|machine|name|model|device|instance)")
_PRICE = re.compile(r"price|cost|rate|rent|\b(usd|eur)\b|[$€£]")
_KINDS = {
    "hour": re.compile(r"hour|\bhr?s?\b"),
    "month": re.compile(r"month|\bmo\b"),
    "purchase": re.compile(r"purchase|buy|\bown|capex"),
}
# These words do not show that a column holds prices: "GB/s" has one.
_OTHER_PERIODS = {
    "second": re.compile(r"(per |/ ?)(s|sec|second)\b"),
    "minute": re.compile(r"(per |/ ?)(min|minute)\b"),
    "day": re.compile(r"(per |/ ?)day\b|daily"),
    "week": re.compile(r"(per |/ ?)week\b|weekly"),
    "year": re.compile(r"(per |/ ?)(yr|year)\b|yearly|annual"),
}
_HOURS = {"second": 1 / 3600, "minute": 1 / 60, "hour": 1, "day": 24, "week": 168, "month": MONTH_HOURS, "year": 8760}
_NO_PRICE = {"", "-", "–", "—", "n/a", "na"}


@dataclass(frozen=True)
class Price:
    name: str
    amount: float
    """For an hour, or for the machine."""
    currency: str
    where: str


def price_of_flag(text: str, *, owned: bool) -> Price:
    name, _, amount = text.rpartition("=")
    if not name.strip():
        message = f'Write a price as NAME=PRICE, such as "RTX 4090=0.35", not {quoted(text)}.'
        raise InvalidRequestError(message, param="price")
    where = f"The price {quoted(text)}"
    return _price(name.strip(), _plain(amount), "purchase" if owned else "hour", ".", "", where)


def prices_of_sheet(text: str, source: str, *, owned: bool, is_known: Callable[[str], bool]) -> list[Price]:
    """The separator is the one that shows a header or, failing that, a card with its price."""
    for has_header in (True, False):
        for separator in _SEPARATORS:
            rows = list(_rows(text, separator, source))
            for index, (_, cells) in enumerate(rows):
                # A title may read like a header, but then the header follows it.
                if (
                    has_header
                    and (heads := _heads(cells))
                    and not any(_heads(row) for _, row in rows[index + 1 : index + 2])
                ):
                    column, kind = _column(heads[1], owned, source)
                    return _read(rows[index + 1 :], cells, heads[0], column, kind, separator, source)
                if not has_header and len(cells) == 2 and is_known(cells[0]):
                    kind = "purchase" if owned else "hour"
                    return _read(rows[index:], ["", ""], 0, 1, kind, separator, source)
    raise InvalidRequestError(f"{source} has no header row with a card and a price, such as: card,price_per_hour")


def _rows(text: str, separator: str, source: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for count, row in enumerate(reader):
            if count >= MAX_ROWS:
                raise InvalidRequestError(f"{source} is past the limit of {MAX_ROWS:,} rows.")
            cells = [_plain(cell) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not cells[0].startswith("#"):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InvalidRequestError(f"{source}, row {reader.line_num}: {error}.") from error


def _heads(cells: list[str]) -> tuple[int, dict[int, str]] | None:
    """The name's column, and the heading of each column of prices. None if this row is no header."""
    heads = [re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", cell).casefold() for cell in cells]
    priced = {index: head for index, head in enumerate(heads) if _kind_of(head) or _PRICE.search(head)}
    named = [index for index, head in enumerate(heads) if index not in priced and _NAME.search(head)]
    if not (named and priced) or any(_AMOUNT.fullmatch(cell[:_LONGEST]) for cell in cells):
        return None
    return min(named, key=lambda index: not re.fullmatch(r"(gpu|card)( ?(name|model|type))?", heads[index])), priced


def _kind_of(head: str, kinds: dict[str, re.Pattern[str]] = _KINDS) -> str:
    return next((kind for kind, words in kinds.items() if words.search(head)), "")


def _column(priced: dict[int, str], owned: bool, source: str) -> tuple[int, str]:
    """The one to read, and what its prices are for."""
    for kind in ("purchase", "") if owned else ("hour", "month", ""):
        fitting = [index for index in priced if _kind_of(priced[index]) == kind]
        fitting = [index for index in fitting if _PRICE.search(priced[index])] or fitting
        if len(fitting) > 1:
            both = " and ".join(quoted(priced[index]) for index in fitting[:2])
            raise InvalidRequestError(f"{source} has more than one price, in {both}. Keep one of them.")
        for index in fitting:
            found = kind or _kind_of(priced[index], _OTHER_PERIODS) or ("purchase" if owned else "hour")
            if (found == "purchase") == owned:
                return index, found
    needed = "a purchase price, which --owned needs" if owned else "a price for an hour or a month. Add --owned to buy"
    raise InvalidRequestError(f"{source} has no column for {needed}.")


def _read(
    rows: list[tuple[int, list[str]]], heads: list[str], name: int, price: int, kind: str, separator: str, source: str
) -> list[Price]:
    rows = [(line, cells + [""] * (len(heads) - len(cells))) for line, cells in rows if cells != heads]
    marks = {mark[1] for _, cells in rows if (mark := re.search(r"([.,])(\d\d?|\d{4,})(?![\d.,])", cells[price]))}
    marks |= {mark[1] for _, cells in rows if (mark := re.search(r"(?<![\d.,])0([.,])\d", cells[price]))}
    decimal = marks.pop() if len(marks) == 1 else "." if separator == "," else ""
    currency = next(
        (
            found[0]
            for head in heads[price : price + 1]
            if (found := _NAMED_CURRENCY.search(head.upper().replace("_", " ")))
        ),
        "",
    )
    unit = next((index for index, head in enumerate(heads) if head.casefold() == "currency"), None)
    prices = []
    for line, cells in rows:
        where = f"{source}, row {line}"
        if len(cells) > len(heads):
            raise InvalidRequestError(f"{where} has more cells than the header. Put a decimal comma inside quotes.")
        if cells[price].casefold() in _NO_PRICE:
            continue
        if not cells[name]:
            raise InvalidRequestError(f"{where} has a price and no card.")
        named = currency if unit is None else cells[unit].upper()
        prices.append(_price(cells[name], cells[price], kind, decimal, named, where))
    if not prices:
        raise InvalidRequestError(f"{source} has no prices.")
    return prices


def _price(name: str, text: str, kind: str, decimal: str, currency: str, where: str) -> Price:
    """`decimal` is the mark that the rest of the list uses, if that is known."""
    match = _AMOUNT.fullmatch(text.removeprefix("'")) if len(text) < _LONGEST else None
    if not match:
        raise InvalidRequestError(f"{where}: {quoted(text)} is not a price.", param="price")
    if period := match["period"]:
        if kind == "purchase":
            raise InvalidRequestError(f"{where}: {quoted(text)} is a rent, and --owned needs a purchase price.")
        kind = "hour" if period[0] in "hH" else "month"
    digits = re.sub(r"[' ’]", "", match["number"])
    if grouped := _GROUPED.fullmatch(digits):
        # Nobody prices a machine, or a week of one, to three places.
        is_small = _HOURS.get(kind, MONTH_HOURS) <= 24
        if is_small and grouped[1] != decimal and not (decimal == "," or _is_large(match, currency)):
            both = f"{digits.replace(grouped[1], '')} or {digits}0"
            raise InvalidRequestError(f"{where}: {quoted(text)} has two readings. Write {both}.", param="price")
        mark = decimal if is_small else ""
    else:
        last = re.sub(r"[^.,]", "", digits)[-1:]
        mark = last if digits.count(last) == 1 else ""
    whole, _, fraction = digits.rpartition(mark) if mark and mark in digits else (digits, "", "")
    if not re.fullmatch(r"\d*(e[+-]?\d+)?|\d{1,3}([.,]\d{2,3})*[.,]\d{3}", whole, re.IGNORECASE):
        raise InvalidRequestError(f"{where}: {quoted(text)} is not a price.", param="price")
    amount = float(re.sub("[.,]", "", whole) + (f".{fraction}" if fraction else ""))
    if amount > 1e12:
        raise InvalidRequestError(f"{where}: {quoted(text)} is too large.", param="price")
    sign = match["before"] or match["after"] or currency
    return Price(name, amount / _HOURS.get(kind, 1), _SIGNS.get(sign, sign), where)


def _is_large(match: re.Match[str], currency: str) -> bool:
    """Whether the currency is one that has no fractions."""
    return (match["before"] or match["after"] or currency) in ("₫", "đ", "VND", "₩", "KRW", "IDR", "JPY")


def _plain(cell: str) -> str:
    """Without the odd spaces, wide digits and invisible marks that come of copying from the web."""
    return " ".join("".join(c for c in unicodedata.normalize("NFKC", cell) if unicodedata.category(c) != "Cf").split())
