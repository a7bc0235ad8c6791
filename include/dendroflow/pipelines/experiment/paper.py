"""Tables 1 and 2 of S. Harifi, E. Byagowi and M. Khalilian, Comparative Study of Apache Spark
MLlib Clustering Algorithms. They used Spark 1.6.1 on a Core i7-4930MX with 32 GB.
"""

from typing import NamedTuple

STEPS = range(10, 101, 10)
ITERATIONS = 10
BY_LIMIT = "by limit"
"""Table 1(B) does not say what it varies. The iteration limit at k = 10 fits its flat cohesion."""
FIGURES = {"kddcup_10_percent": 2, "kddcup": 3, "covtype": 4, "ad": 5}


class PaperFigures(NamedTuple):
    cohesion: float
    seconds: float


def _column(cohesions: str, seconds: str) -> dict[int, PaperFigures]:
    pairs = zip(STEPS, cohesions.split(), seconds.split(), strict=True)
    return {step: PaperFigures(float(cohesion), float(time)) for step, cohesion, time in pairs}


TABLES = {
    ("kddcup_10_percent", "kmeans"): _column(
        "19.59 17.61 13.76 14.38 13.10 12.69 11.07 10.81 9.863 8.850",
        "2.707 2.553 2.855 3.085 4.047 3.572 3.275 3.887 4.027 4.767",
    ),
    ("kddcup", "kmeans"): _column(
        "20.47 15.84 14.70 17.22 15.13 14.57 14.75 13.60 12.22 10.58",
        "13.452 19.674 22.295 23.761 23.970 25.982 35.910 29.095 32.993 40.724",
    ),
    ("kddcup_10_percent", BY_LIMIT): _column(
        "19.21 18.08 17.56 18.82 18.63 21.97 22.90 17.91 21.46 17.62",
        "2.472 3.773 5.778 3.213 3.701 3.250 4.655 3.836 6.883 3.485",
    ),
    ("kddcup", BY_LIMIT): _column(
        "20.16 19.62 19.42 18.89 19.83 19.83 19.01 22.73 19.42 19.19",
        "12.907 29.413 42.413 26.718 24.724 37.368 22.229 27.774 47.379 35.456",
    ),
    ("covtype", "kmeans"): _column(
        "43.08 32.53 27.41 19.67 20.89 12.58 14.87 10.00 9.575 10.93",
        "4.034 9.409 9.927 9.025 9.829 11.644 13.782 15.651 17.078 16.593",
    ),
    ("covtype", "bisecting_kmeans"): _column(
        "44.04 38.69 33.05 29.19 26.44 21.03 20.01 18.70 17.47 17.02",
        "11.906 17.051 20.645 17.280 32.512 29.417 25.880 26.935 28.264 26.964",
    ),
    ("ad", "kmeans"): _column(
        "1300.9 1233.0 1153.2 1066.7 1035.8 987.5 873.9 817.0 784.3 728.0",
        "1.340 1.725 2.470 2.978 4.043 4.500 5.043 5.738 6.267 11.114",
    ),
    ("ad", "bisecting_kmeans"): _column(
        "1328.0 1263.9 1213.9 1141.3 1051.9 1006.6 934.1 826.7 803.8 756.5",
        "2.107 1.927 1.954 2.353 2.414 2.994 3.113 3.107 3.787 3.847",
    ),
    # From the conclusion, not a table.
    ("kddcup_10_percent", "gaussian_mixture"): {10: PaperFigures(27.81, 973.058)},
}
