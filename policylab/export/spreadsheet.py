"""Tables as CSV that a spreadsheet opens safely."""

import re

import pandas as pd

# A spreadsheet runs a cell that starts like a formula. Plain numbers such as -1 are left alone.
FORMULA = re.compile(r"^(?![+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$)(?=\s*[=+\-@]|[\t\r])")


def csv_bytes(table: pd.DataFrame, index: bool = True) -> bytes:
    """UTF-8 with a byte-order mark, which Excel needs. Formula-like text gets a leading quote."""
    table = table.reset_index(allow_duplicates=True) if index else table.copy(deep=False)
    table = table.set_axis([_inert(name) for name in table.columns], axis="columns")
    for place, kind in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(kind):
            codes, labels = pd.factorize(table.iloc[:, place], use_na_sentinel=False)
            table.isetitem(place, pd.Series([_inert(v) for v in labels], dtype=object).array[codes])
    return table.to_csv(index=False).encode("utf-8-sig")


def _inert(value: object) -> object:
    return FORMULA.sub("'", value) if isinstance(value, str) else value
