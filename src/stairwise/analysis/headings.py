"""Finding the header of a second table among trials, where "success" is both a column's name and an outcome."""

from collections import Counter
from functools import cache

from stairwise.analysis.columns import Columns, names_a_role
from stairwise.data.spreadsheet import Row, Table, is_number
from stairwise.design.factors import loose


def second_header(table: Table) -> Row | None:
    """A row of words that no trial has in the same columns, and that reads as names or stands where a header would."""
    rows, columns = table.rows, Columns.of(table.header)
    worded = [at for at in range(1, len(rows)) if not any(map(is_number, rows[at].cells.values()))]
    if not worded:
        return None
    plain = cache(loose)
    is_name = cache(lambda cell: bool(cell) and (plain(cell) in table.header or names_a_role(plain(cell))))
    outcome = columns.roles.get("success") or "".join(columns.stages[-1:])
    outcomes = [*(row.cells.get(outcome, "") for row in rows), ""]

    def labels(at: int) -> list[tuple[str, str]]:
        return [(name, plain(cell)) for name, cell in rows[at].cells.items() if cell and name != outcome]

    def among_words(at: int) -> bool:
        return any(plain(outcomes[beside]).startswith(("succe", "fail")) for beside in (at - 1, at + 1))

    # Such as "success" between a 1 and a 0.
    odd = {at for at in worded if is_name(outcomes[at]) and not among_words(at)}
    suspects = [at for at in worded if at in odd or rows[at].after_gap or is_name(outcomes[at])]
    seen = Counter(label for at in range(len(rows) if suspects else 0) if at not in odd for label in labels(at))

    def is_new(at: int) -> bool:
        return all(seen[label] <= (at not in odd) for label in labels(at))

    def heads_rows(at: int) -> bool:
        if at + 1 == len(rows):
            return False
        if any(is_name(cell) for _, cell in labels(at)):
            return True
        # Where each row has labels of its own, such as an object tried once, new ones say nothing.
        telling = "policy" in columns.roles or not is_new(at + 1)
        return rows[at].after_gap and telling and (is_name(outcomes[at]) or is_number(outcomes[at + 1]))

    return next((rows[at] for at in suspects if is_new(at) and (at in odd or heads_rows(at))), None)
