"""Tables whose rows count many trials."""

import re
from collections.abc import Sequence

from stairwise.analysis.columns import DATE, NOTHING, Columns, answer, bad_cell, fraction
from stairwise.analysis.totals import Count, sums_up, without_totals
from stairwise.data.spreadsheet import Row
from stairwise.design.factors import loose
from stairwise.errors import InputError

MAX_COUNTS = 2000


def holds_counts(rows: Sequence[Row], columns: Columns) -> bool:
    """Whether a table has counts, and not one trial a row."""
    if columns.counted or not ("success" in columns.roles or columns.stages):
        return True
    first = next((text for row in rows if (text := columns.text(row, "success"))), "")
    if "trials" not in columns.roles or fraction(first):
        return bool(fraction(first))
    cells = [columns.text(row, "success") for row in rows]
    if first.isdecimal() and all(answer(text) is not None for text in cells):
        success, trials = columns.roles["success"], columns.roles["trials"]
        raise InputError(
            f"{rows[0].place}: this could be one trial or a count of several. Call the column {success!r} "
            f"'successes' for counts, or the column {trials!r} 'trial' for one trial a row."
        )
    return first.isdecimal()


def grid_columns(rows: Sequence[Row]) -> list[str]:
    """The columns with cells such as 4/5, and beside them any whose cells a spreadsheet has turned into dates."""
    cells = {name: [row.cells.get(name, "") for row in rows[:MAX_COUNTS]] for name in (rows[0].cells if rows else ())}
    cells = {name: own for name, own in cells.items() if not {"date", "day"} & set(name.split("_"))}
    if not any(fraction(text) for own in cells.values() for text in own):
        return []
    return [name for name, own in cells.items() if any(fraction(text) or DATE.fullmatch(text) for text in own)]


def read_counts(rows: Sequence[Row], columns: Columns) -> tuple[list[Count], list[str]]:
    """The counts without their totals, and a remark on each row that was left out or looks doubtful."""
    in_rows = columns.counted or columns.roles.keys() & {"success", "successes"}
    counts = _in_rows(rows, columns) if in_rows else _in_grid(rows, columns)
    if len(counts) > MAX_COUNTS:
        raise InputError(f"{counts[MAX_COUNTS].place}: a table holds at most {MAX_COUNTS:,} counts. Split it up.")
    return without_totals([count for count in counts if count.trials])


def _labels(row: Row, columns: Columns, factors: Sequence[str]) -> dict[str, str]:
    policy = {"policy": columns.text(row, "policy")} if "policy" in columns.roles else {}
    return policy | {factor: row.cells[factor] for factor in factors}


def _in_rows(rows: Sequence[Row], columns: Columns) -> list[Count]:
    counts = []
    for row in rows:
        labels = _labels(row, columns, columns.others)
        try:
            counts.append(Count(row.place, labels, *_numbers(row, columns)))
        except InputError:
            # A row of averages need not hold whole numbers.
            if not any(map(sums_up, labels.values())):
                raise
    return counts


def _numbers(row: Row, columns: Columns) -> tuple[int, int]:
    """A row's successes and trials, from whichever two numbers the table gives."""
    roles = columns.roles
    won = roles.get("successes") or roles.get("success")
    if won and (both := fraction(row.cells[won])):
        return both
    if won and "trials" not in roles and "failures" not in roles:
        raise bad_cell(row, won, "Write a count such as 4/5, as in the rows above")
    if "trials" not in roles:
        return _whole(row, str(won)), _whole(row, str(won)) + _whole(row, roles["failures"])
    trials = _whole(row, roles["trials"])
    if won:
        return _whole(row, won), trials
    if "failures" in roles:
        return trials - _whole(row, roles["failures"]), trials
    return _from_rate(row, roles["rate"], trials), trials


def _whole(row: Row, column: str) -> int:
    # "1.000" could be a thousand or one.
    number = re.fullmatch(r"(\d{1,9}|[1-9]\d{0,2}(?:[,_']\d{3}){1,2})(?:[.,]00?)?", loose(row.cells[column]))
    if not number:
        raise bad_cell(row, column, "Write a whole number, in digits alone")
    return int(re.sub(r"\D", "", number[1]))


def _from_rate(row: Row, column: str, trials: int) -> int:
    """The one count of successes that rounds to the rate given, as a share or in percent."""
    fits: set[int] = set()
    if number := re.fullmatch(r"(\d{1,3}(?:[.,](\d{1,20}))?)_?(%?)", loose(row.cells[column])):
        rate, digits = float(number[1].replace(",", ".")), len(number[2] or "")
        scale = 100 if number[3] or "%" in column or "percent" in column or rate > 1 else 1
        # Spreadsheets drop the zeros at the end, so 0.9 stands for 0.90.
        slack = 0.5 * 10 ** -max(digits, 2 if scale == 1 else 0) + 1e-9
        nearest = round(rate / scale * trials)
        fits = {n for n in range(nearest - 1, nearest + 2) if abs(n * scale - rate * trials) <= slack * trials}
    if len(fits) != 1:
        raise bad_cell(row, column, f"That is no single count out of {trials}. Add a column 'successes'")
    return fits.pop()


def _in_grid(rows: Sequence[Row], columns: Columns) -> list[Count]:
    """Cells such as 4/5, as papers print them. The columns are policies, or conditions if the rows name the policy."""
    filled = grid_columns(rows)
    across = "condition" if "policy" in columns.roles else "policy"
    counts = []
    for row in rows:
        labels = _labels(row, columns, [name for name in columns.others if name not in filled])
        for name in filled:
            if both := fraction(row.cells[name]):
                counts.append(Count(row.place, labels | {across: name}, *both))
            elif loose(row.cells[name]) not in NOTHING and not any(map(sums_up, labels.values())):
                raise bad_cell(row, name, "Write a count such as 4/5")
    return counts
