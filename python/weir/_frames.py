"""Result files as DataFrames: figures as numbers, flags as booleans, and names as they were given.

This is imported only when needed. pandas is slow to load, and starts threads, which a live run of
the command cannot have.
"""

import csv
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from ._native import quantity

# Text even where every value looks like a number, such as a user called 007.
NAMES = ("name", "user", "port", "src", "dst", "machine", "run")
WORDS = ("status", "transport", "class", "locality", "fate", "metric")
FLAGS = ("measured", "admitted", "copy", "valid")


def header(file: Path) -> list[str]:
    with file.open(newline="", encoding="utf-8") as lines:
        return next(csv.reader(lines))


def sheet(file: Path, names: Collection[str] = ()) -> pd.DataFrame:
    """A column of whole numbers with gaps holds floats, and NaN in the gaps."""
    text = [column for column in header(file) if column in (*NAMES, *WORDS, *names)]
    frame = pd.read_csv(
        file,
        dtype=dict.fromkeys(text, str),
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    )
    for column, values in frame.items():
        if column in text:
            # Weir guards such names from spreadsheets with a quote.
            if values.str.startswith("'", na=False).any():
                frame[column] = values.str.replace(r"^'([=+\-@\t\r])", r"\1", regex=True)
        elif column in FLAGS:
            frame[column] = values.astype("boolean" if values.hasnans else "bool")
        elif frame.empty:
            frame[column] = values.astype("float64")
    return frame


def measured(file: Path, names: Collection[str] = ()) -> pd.DataFrame:
    """A file leaves its `measured` column out if that is true of all rows."""
    frame = sheet(file, names)
    return frame if "measured" in frame else frame.assign(measured=True)


def ports(records: list[dict[str, Any]]) -> pd.DataFrame:
    """Those of a summary, with a column for each figure of a spread and each cause of drops."""
    rows = []
    for record in records:
        pauses = record.get("pauses") or []
        totals = {
            "trimmed": record.get("trimmed") or 0,
            "pauses": sum(one["count"] for one in pauses),
            "paused_ns": sum(one["paused_ns"] for one in pauses),
        }
        rows.append(record | totals)
    frame = pd.json_normalize(rows, sep="_")
    # A spread that is null leaves a column of its own name.
    spreads = [one for one in frame.columns if f"{one}_mean" in frame]
    frame = frame.drop(columns=spreads)
    for column in frame.columns.drop("name", errors="ignore"):
        if column.startswith("drops_by_cause_"):
            frame[column] = frame[column].fillna(0).astype("int64")
        else:
            frame[column] = pd.to_numeric(frame[column])
    return frame


def with_keys(file: Path, keys: list[str]) -> pd.DataFrame:
    """A sweep's sheet. A key whose values have a unit gets a second column, of plain numbers."""
    frame = sheet(file, keys)
    for key in keys:
        if frame[key].isin(["true", "false"]).all():
            frame[key] = frame[key] == "true"
            continue
        # The `G` of `10G` is the prefix of whatever unit the key takes.
        implied = "bps" if key.endswith("rate") else ""
        amounts = {value: amount(value, implied) for value in frame[key].dropna()}
        units = {one and one[1] for one in amounts.values()}
        if len(units) != 1 or (unit := units.pop()) is None:
            continue
        numbers = frame[key].map({value: one[0] for value, one in amounts.items() if one})
        if unit:
            frame.insert(list(frame).index(key) + 1, f"{key}_{unit}", numbers)
        else:
            frame[key] = numbers
    return frame


def amount(text: str, implied: str) -> tuple[float, str] | None:
    """A value as a number and its unit, which may be empty."""
    if match := re.fullmatch(r"h(\d+)\.\.h(\d+)", text):
        return int(match[2]) - int(match[1]) + 1, "hosts"
    if match := re.fullmatch(
        r"(-?\d+)|(-?[\d.]+(?:e[+-]?\d+)?) ?(%?)|(\d+) ?(?:pkts?|packets?)", text
    ):
        whole, decimal, percent, packets = match.groups()
        if decimal is None:
            return int(whole or packets), "pkts" if packets else ""
        if decimal.count(".") < 2:
            return float(decimal) / (100 if percent else 1), ""
    return quantity(text + implied if text.endswith(tuple("kKMGT")) else text)
