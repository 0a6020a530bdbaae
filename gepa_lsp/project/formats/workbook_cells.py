"""One cell of a workbook, as a JSON value and as it is shown."""

from datetime import date, datetime, time, timedelta
from typing import Any

from gepa_lsp.project.formats.number_formats import date_letters, displayed
from gepa_lsp.prompts.spelled import Spelled
from gepa_lsp.text.plain import as_text


def stored(value: Any) -> Any:
    """A JSON value. A workbook stores every number as a float."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else float(f"{value:.15g}")
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return value if isinstance(value, str | int) else str(value)


def shown(value: Any, code: str) -> Any:
    """The cell under the format `code`: a `Spelled` for a number that looks otherwise, or None if we cannot tell.

    A date is always year, month and day, since the order that a spreadsheet shows may depend on who opens it.
    """
    plain, letters = stored(value), date_letters(code)
    if isinstance(value, date):
        whole = "d" in letters and "y" in letters
        if not whole or not isinstance(value, datetime) or value.time() == time():
            return plain if whole else None
        return str(value.date()) if "h" not in letters else f"{value:%Y-%m-%d %H:%M{':%S' * ('s' in letters)}}"
    if isinstance(value, time | timedelta):
        if "h" not in letters or "AM/PM" in code.upper():
            return None
        clock = plain if "s" in letters else plain.rpartition(":")[0]
        return clock.removeprefix("0") if isinstance(value, time) and "hh" not in letters else clock
    if isinstance(plain, bool | str):
        return plain
    cell: Spelled | None = displayed(plain, code)
    return plain if cell and cell.text == as_text(plain) else cell
