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


def write(name: str, rows: Iterable[Sequence[str]]) -> None:
    with Path(__file__).with_name(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    write("co2.csv", co2_rows())
    write("wine.csv", wine_rows())
    write("tutorial.csv", tutorial_rows())
    write("houses.csv", house_rows())
