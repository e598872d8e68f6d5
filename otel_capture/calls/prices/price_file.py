"""Parse the user's own prices: a CSV table of dollars for a million tokens, or for a thousand searches."""

import csv
import re

from .costs import Tariff, rates_of

_MODEL = "model"
_INPUT = "input"
_PRICES = (_INPUT, "cache_read", "cache_write", "long_cache_write", "output")
# The other columns: the unit that each one prices, and how many of those its price is for.
_UNITS = {
    "audio_input": ("input_audio_tokens", 1e6),
    "audio_output": ("output_audio_tokens", 1e6),
    "image_input": ("input_image_tokens", 1e6),
    "image_output": ("output_image_tokens", 1e6),
    "cache_storage": ("stored_token_hours", 1e6),
    "web_searches": ("web_searches", 1e3),
    "file_searches": ("storage_searches", 1e3),
    "rerank_searches": ("rerank_searches", 1e3),
    "code_executions": ("code_executions", 1e3),
    "generated_images": ("generated_images", 1e3),
    "requests": ("requests", 1e3),
}
_COLUMNS = (_MODEL, *_PRICES, *_UNITS)
_HEADER = f"the first row must name the columns: {_MODEL}, {_INPUT}, and any of {', '.join(_COLUMNS[2:])}"
_NUMBER = re.compile(r"\$?\s*((?:\d{1,6}(?:\.\d*)?|\.\d+)(?:e[+-]?0?\d)?)", re.ASCII)
# Unknown columns are ignored. But one that matches this is probably a misspelled price, and is refused.
_LIKE_A_PRICE = re.compile(r"cach|read|writ|\bou|output|completion")
_DELIMITERS = ",;\t|"
_DECIMAL_COMMA = "a decimal mark must be a point, not a comma"


class PriceFileError(ValueError):
    """The price file cannot be used. The message says why, and quotes none of it."""


def parse_prices(lines: list[str], file: str) -> list[tuple[str, Tariff]]:
    """Return each row's glob for model names, and its tariff. `file` is the name for errors to give."""
    above, delimiter = _find_header(lines)
    rows = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True, strict=True)
    prices: dict[str, Tariff] = {}
    columns: list[str] = []
    try:
        for row in rows:
            cells = [cell.strip().lower() for cell in row]
            if not any(cells) or cells[0].startswith("#"):
                continue
            if columns:
                model, tariff = _price(columns, cells)
                if prices.setdefault(model, tariff) != tariff:
                    raise PriceFileError("this model has other prices in an earlier row")
            else:
                columns = _columns(cells)
    except (PriceFileError, csv.Error) as error:
        raise PriceFileError(f"{file}:{above + rows.line_num}: {error}") from None
    if not prices:
        raise PriceFileError(f"{file}: it has no prices")
    return list(prices.items())


def _find_header(lines: list[str]) -> tuple[int, str]:
    """The number of lines above the header, such as a title or `sep=;`, and the header's delimiter."""
    for above, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            cells = {cell.strip().strip('"').strip().lower() for cell in line.split(delimiter)}
            if {_MODEL, _INPUT} <= cells and not line.startswith("#"):
                return above, delimiter
    return 0, _DELIMITERS[0]  # the first row will be refused


def _columns(cells: list[str]) -> list[str]:
    names = [cell for cell in cells if cell in _COLUMNS or _LIKE_A_PRICE.search(cell)]
    if len(set(names)) < len(names) or not {_MODEL, _INPUT} <= set(names) <= set(_COLUMNS):
        raise PriceFileError(_HEADER)
    return cells


def _price(columns: list[str], cells: list[str]) -> tuple[str, Tariff]:
    row = {column: cell for column, cell in zip(columns, cells, strict=False) if cell}
    if "" in row or any(cells[len(columns) :]):
        raise PriceFileError(f"the row has a cell under no column; {_DECIMAL_COMMA}")
    rates = rates_of(*[_dollars(column, row.get(column)) for column in _PRICES])
    if rates is None or _MODEL not in row:
        raise PriceFileError(f"the row needs a `{_MODEL}` and an `{_INPUT}`")
    if rates.read is not None and rates.read > rates.plain:  # as when "2,50" is read as two cells
        raise PriceFileError(
            f"`cache_read` is higher than `{_INPUT}`; check their order, and note that {_DECIMAL_COMMA}"
        )
    units = {
        unit: (_dollars(column, row[column]) or 0) / per
        for column, (unit, per) in _UNITS.items()
        if column in row
    }
    return row[_MODEL], Tariff(rates, units)


def _dollars(column: str, cell: str | None) -> float | None:
    number = _NUMBER.fullmatch(cell or "")
    if cell and not number:
        hint = f"; {_DECIMAL_COMMA}" if "," in cell else ""
        amount = "a million tokens" if column in _PRICES or "token" in _UNITS[column][0] else "a thousand"
        raise PriceFileError(f"`{column}` is not dollars for {amount}, such as 3.75{hint}")
    return float(number[1]) if number else None
