"""Rebuild the CSV files beside this script. Needs statsmodels and scikit-learn."""

import calendar
import csv
import datetime
import math
import random
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sklearn.datasets import load_wine
from statsmodels.datasets import co2

Rows = Iterator[Sequence[str]]

TUTORIAL_ROWS = 200
TUTORIAL_SEED = 1
TUTORIAL_NOISE = 0.03


def decimal_year(day: datetime.date) -> float:
    """Return the year plus the share of it that has passed when the day begins."""
    days_in_year = 366 if calendar.isleap(day.year) else 365
    return day.year + (day.timetuple().tm_yday - 1) / days_in_year


def co2_rows() -> Rows:
    yield ["date", "year", "co2"]
    for stamp, ppm in co2.load_pandas().data["co2"].items():
        day = stamp.date()
        yield [day.isoformat(), f"{decimal_year(day):.4f}", "" if math.isnan(ppm) else str(ppm)]


def wine_rows() -> Rows:
    wine = load_wine()
    plain_names = {"od280/od315_of_diluted_wines": "od280_od315"}
    yield [*(plain_names.get(name, name) for name in wine.feature_names), "cultivar"]
    for features, cultivar in zip(wine.data, wine.target, strict=True):
        yield [*(f"{value:.15g}" for value in features), wine.target_names[cultivar]]


def tutorial_rows() -> Rows:
    rng = random.Random(TUTORIAL_SEED)
    yield ["x", "y"]
    for _ in range(TUTORIAL_ROWS):
        x = round(rng.random(), 6)
        y = 3 + 1.7 * x + 0.1 * math.sin(30 * x) + rng.gauss(0, TUTORIAL_NOISE)
        yield [f"{x:.6f}", f"{y:.6f}"]


def house_rows() -> Rows:
    rng = random.Random(1)
    premiums = {"oil": 0, "gas": 15, "heat pump": 50}
    yield ["east", "north", "area", "age", "heating", "price"]
    for _ in range(300):
        east, north, area = 10 * rng.random(), 10 * rng.random(), round(rng.lognormvariate(4.7, 0.35))
        age, heating = rng.randrange(80), rng.choice(list(premiums))
        price = (2 + 0.2 * east) * area - 0.8 * age + premiums[heating] + rng.gauss(0, 15)
        yield [
            f"{east:.2f}",
            f"{north:.2f}",
            str(area),
            "" if rng.random() < 0.05 else str(age),
            heating,
            f"{price:.0f}",
        ]


def distillation() -> tuple[list[list[str]], list[list[str]], list[list[str]]]:
    """Return a historian's export of 14 days, that of the next 4, and the laboratory's results for both."""
    rng = random.Random(1)
    start, days = datetime.datetime(2026, 3, 1), 14
    # Each tag's mean, deviation, and minutes between readings.
    tags = {"feed_flow": (120, 8, 10), "reflux": (45, 3, 10), "top_temp": (78, 1.5, 15), "pressure": (2.1, 0.05, 30)}
    paths: dict[str, list[float]] = {tag: [0.0] for tag in tags}
    due = dict.fromkeys(tags, 0)
    history, later, lab = [["time", "tag", "value"]], [["time", "tag", "value"]], [["time", "impurity"]]
    fouling = 0.0
    for minute in range((days + 4) * 24 * 60):
        now, export = start + datetime.timedelta(minutes=minute), history if minute < days * 24 * 60 else later
        fouling = 0.9998 * fouling + rng.gauss(0, 0.004)
        for tag, (mean, deviation, period) in tags.items():
            paths[tag].append(0.985 * paths[tag][-1] + rng.gauss(0, 0.17))
            if minute >= due[tag]:
                due[tag] = minute + period + rng.randint(-2, 2)
                export.append([str(now), tag, f"{mean + deviation * paths[tag][-1]:.4g}"])
        if minute % 480 == 5:
            export.append([str(now), "shift", "ABC"[minute // 480 % 3]])
        if minute % 60 == 3 and minute > 60:
            feed, reflux, heat = paths["feed_flow"][-63], paths["reflux"][-63], paths["top_temp"][-3]
            impurity = 2 * math.exp(0.2 * feed - 0.25 * reflux) + 0.15 * heat + fouling + rng.gauss(0, 0.03)
            lab.append([str(now), f"{impurity:.3f}"])
    return history, later, lab


def write(name: str, rows: Iterable[Sequence[str]]) -> None:
    with Path(__file__).with_name(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    write("co2.csv", co2_rows())
    write("wine.csv", wine_rows())
    write("tutorial.csv", tutorial_rows())
    write("houses.csv", house_rows())
    for part, lines in zip(("history", "later", "lab"), distillation(), strict=True):
        write(f"column-{part}.csv", lines)
    write("column-lab-history.csv", lines[:336])
    write("column-lab-later.csv", lines[:1] + lines[336:])
