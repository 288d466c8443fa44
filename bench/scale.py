"""Data beyond one process's memory, and how the cost of a file grows (on Linux).

scale.py [spill] [spark] [growth]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from jobs import coin


def write(path: Path, rows: int, width: int) -> None:
    rng, step = np.random.default_rng(0), 20_000_000 // width
    slopes = rng.standard_normal(width) / width**0.5
    with path.open("wb") as file:
        for first in range(0, rows, step):
            X = rng.standard_normal((min(step, rows - first), width)).round(4)
            frame = pl.from_numpy(X).with_columns(y=coin(rng, X @ slopes))
            frame.write_csv(file, include_header=first == 0)
        os.fsync(file)


def run(path: Path, *options: str) -> tuple[float, float, dict]:
    """Seconds, peak megabytes and the result of the shell's fit."""
    # A child's peak begins at its parent's size, so a small program stands between.
    call = ["/usr/bin/time", "-f", "%M", "oddsfit", "fit", path, "y ~ .", "--json", *options]
    start = time.perf_counter()
    done = subprocess.run(call, capture_output=True, check=True)
    return time.perf_counter() - start, int(done.stderr) * 1024 / 1e6, json.loads(done.stdout)


def spill(folder: Path) -> None:
    write(path := folder / "large.csv", 34_000_000, 20)
    found = []
    for memory in ("100G", "500M"):
        seconds, peak, fit = min(run(path, "--memory", memory) for _ in range(2))
        found.append(np.array([[term["estimate"], term["std_error"]] for term in fit["terms"]]))
        size, passes = path.stat().st_size / 1e9, fit["convergence"]["passes"]
        print(f"{size:.1f} GB, --memory {memory}: {seconds:.1f} s, {peak:.0f} MB, {passes} passes")
    print(f"largest relative difference: {np.abs(found[1] / found[0] - 1).max():.0e}")


def growth(folder: Path) -> None:
    for rows, width in ((2_000_000, 20), (20_000_000, 20), (2_000, 20_000)):
        write(path := folder / "table.csv", rows, width)
        # So wide a table has no estimate without a penalty.
        options = ("--penalty", "1") * (width > rows)
        seconds, peak, _ = min(run(path, "--memory", "100G", *options) for _ in range(3))
        each = seconds / path.stat().st_size * 1e9
        print(f"{rows} x {width}: {seconds:.2f} s, {peak:.0f} MB, {each:.2f} ns a byte")


def spark(folder: Path, rows: int = 5_000_000, width: int = 50) -> None:
    import pyspark
    from pyspark.ml.classification import LogisticRegression
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import functions as f

    import oddsfit

    os.environ |= {
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_HOME": pyspark.__path__[0],
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_SCALA_VERSION": "2.13",
    }
    builder = pyspark.sql.SparkSession.builder.master("local-cluster[2,1,7000]")
    settings = {"spark.executor.memory": "7000m", "spark.ui.showConsoleProgress": False}
    with builder.config(map=settings).getOrCreate() as session:
        names, slopes = [f"x{j}" for j in range(width)], np.random.default_rng(0).normal(size=width)
        frame = session.range(rows, numPartitions=4).select(f.randn(width).alias("shared"))
        frame = frame.select(
            *((f.randn(j) + 0.7 * frame.shared).alias(f"x{j}") for j in range(width))
        )
        score = sum(
            float(slope) / width**0.5 * frame[name]
            for slope, name in zip(slopes, names, strict=True)
        )
        frame = frame.withColumn("y", (f.rand(99) < 1 / (1 + f.exp(-score))).cast("double")).cache()
        frame.count()
        for _ in range(2):
            start = time.perf_counter()
            fit = oddsfit.fit("y ~ .", frame).to_dict()
            best, passes = fit["deviance"] / 2 / rows, fit["convergence"]["passes"]
            print(f"oddsfit {time.perf_counter() - start:.1f} s, {passes} passes")
            vectors = VectorAssembler(inputCols=names, outputCol="features").transform(frame)
            start = time.perf_counter()
            model = LogisticRegression(labelCol="y").fit(vectors)
            seconds, history = time.perf_counter() - start, model.summary.objectiveHistory
            print(f"MLlib at its defaults {seconds:.1f} s, off by {history[-1] / best - 1:.0e}")
            # It also gets the fewest iterations that come within 1e-6, which no user could know.
            steps = next(step for step, loss in enumerate(history) if loss <= best * (1 + 1e-6))
            start = time.perf_counter()
            LogisticRegression(labelCol="y", maxIter=steps).fit(vectors)
            print(f"MLlib in {steps} iterations {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["spill", "spark", "growth"]:
        with tempfile.TemporaryDirectory() as folder:
            {"spill": spill, "spark": spark, "growth": growth}[name](Path(folder))
