"""Where the guides find their data."""

from pathlib import Path

CREDIT = Path(__file__).parent / "data" / "credit.csv"
REFERENCE = Path(__file__).parents[1] / "tests" / "reference" / "data"
