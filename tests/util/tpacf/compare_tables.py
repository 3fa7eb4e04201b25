"""usage: compare_tables.py TABLE...

Opens each ECSV or FITS table with astropy, with no options. Fails if that draws a warning, or if
the numbers or the settings differ from those of the CSV file of the same stem.
"""

import re
import sys
import warnings
from pathlib import Path

import numpy as np
from astropy.table import Table

KEYWORDS = {
    "estimator": "ESTIMATE",
    "flagged_errors": "FLAG_ERR",
    "covariance": "COVAR",
    "regions_id": "REG_ID",
    "regions_file": "REG_FILE",
}
SET_KEYWORDS = {"randoms": "R1_", "randoms2": "R2_"}


def read_csv(path):
    """Returns the settings, the columns' names if it has any, and the rows."""
    settings, rows = {}, []
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("# "):
            key, value = line[2:].split(": ", 1)
            settings.setdefault(key, []).append(value)
        else:
            rows.append(line.split(","))
    names = None if "covariance" in settings else rows.pop(0)
    return settings, names, np.array(rows, dtype=float)


def columns_of(table):
    """Spreads a column of arrays out, as the text formats have it."""
    columns = {}
    for name in table.colnames:
        values = np.ma.filled(np.ma.asarray(table[name]).astype(float), np.nan)
        if values.ndim == 1:
            columns[name] = values
        else:
            columns.update((f"{name}_{i + 1}", item) for i, item in enumerate(values.T))
    return columns


def fits_setting(meta, key, count):
    if key in SET_KEYWORDS:
        keywords = [f"{SET_KEYWORDS[key]}{i + 1}" for i in range(count)]
    else:
        keywords = [KEYWORDS.get(key, key.replace("region ", "reg").upper())]
    return [unescaped(meta[keyword]) for keyword in keywords]


def unescaped(value):
    if not isinstance(value, str):
        return value
    escapes = r"(\\x[89a-f].){2,}|\\x27"
    return re.sub(escapes, lambda m: bytes.fromhex(m[0].replace("\\x", "")).decode(), value)


def compare(path):
    settings, names, rows = read_csv(path.with_suffix(".csv"))
    table = Table.read(path)
    columns = columns_of(table)
    names = names or [f"covariance_{i + 1}" for i in range(len(rows))]
    edges = ["theta_min", "theta_max"] if "covariance" in settings else []
    assert list(columns) == edges + names, (path, list(columns))
    np.testing.assert_array_equal(np.transpose([columns[name] for name in names]), rows, str(path))

    for key, expected in settings.items():
        if path.suffix == ".fits":
            found = fits_setting(table.meta, key, len(expected))
        else:
            found = table.meta[key] if len(expected) > 1 else [table.meta[key]]
        if key in ("format", "regions") or key.endswith("_norm"):
            expected = [float(value) for value in expected]
        assert found == expected, (path, key, found, expected)


warnings.simplefilter("error")
for argument in sys.argv[1:]:
    compare(Path(argument))
