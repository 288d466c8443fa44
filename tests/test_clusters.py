"""Spark and Dask, on real worker processes, against the fit in one process."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import PARTED, assert_same_result, awkward, needs

import oddsfit
from oddsfit import _native

pytestmark = pytest.mark.filterwarnings("ignore::oddsfit.SeparationWarning")

FRAME = awkward()
# The second is empty, and only the last has the ward z.
PARTS = [FRAME[:900], FRAME[:0], FRAME[900:2000], FRAME[2000:]]
# A profile takes hundreds of passes, and each is a job.
MODELS = PARTED | {"quasi-complete": ("y ~ a + ward", {"ci": "wald"})}
ON_SPARK = ("quasi-complete", "domain", "ridge")


class Dask:
    def __init__(self, client):
        import dask
        import dask.dataframe

        self.client = client
        self.frame = dask.dataframe.from_delayed([*map(dask.delayed, PARTS)], meta=FRAME[:0])

    def collect(self, frame):
        return frame.compute()

    def kill_a_worker(self):
        holders = [worker for worker, keys in self.client.has_what().items() if keys]
        os.kill(self.client.run(os.getpid)[holders[0]], signal.SIGKILL)


class Spark:
    def __init__(self, session):
        self.context = session.sparkContext
        rows = [part.astype(object).where(part.notna(), None).to_numpy().tolist() for part in PARTS]
        kinds = {"f": "double", "i": "long"}
        schema = ", ".join(
            f"{name} {kinds.get(t.kind, 'string')}" for name, t in FRAME.dtypes.items()
        )
        lists = self.context.parallelize(rows, len(rows))
        self.frame = session.createDataFrame(lists.flatMap(lambda part: part), schema).cache()

    def collect(self, frame):
        return pd.DataFrame(frame.collect(), columns=frame.columns)

    def kill_a_worker(self):
        def executor(_):
            import psutil

            return next(each.pid for each in psutil.Process().parents() if each.name() == "java")

        os.kill(self.context.parallelize([0], 1).map(executor).first(), signal.SIGKILL)


@pytest.fixture(scope="module")
def dask():
    from distributed import Client

    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        yield Dask(client)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    needs(shutil.which("java"), "Java, so Spark is not tested")
    import pyspark

    # The workers of a local cluster write their logs under SPARK_HOME.
    os.environ |= {
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_HOME": pyspark.__path__[0],
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_SCALA_VERSION": "2.13",
    }
    builder = pyspark.sql.SparkSession.builder.master("local-cluster[2,1,1024]")
    settings = {"spark.ui.enabled": False, "spark.local.dir": tmp_path_factory.mktemp("spark")}
    with builder.config(map=settings).getOrCreate() as session:
        yield Spark(session)


@pytest.fixture(params=["dask", "spark"])
def cluster(request):
    return request.getfixturevalue(request.param)


def assert_as_here(cluster, formula, options):
    want = oddsfit.fit(formula, FRAME, **options).to_dict()
    want.pop("separated_rows", None)
    assert_same_result(oddsfit.fit(formula, cluster.frame, **options).to_dict(), want)


@pytest.mark.parametrize("name", MODELS)
def test_dask_gives_the_local_fit(dask, name):
    assert_as_here(dask, *MODELS[name])


@pytest.mark.parametrize("name", ON_SPARK)
def test_spark_gives_the_local_fit(spark, name):
    assert_as_here(spark, *MODELS[name])


def meddle(monkeypatch, action):
    """Runs `action` before the fourth message of a fit, which is amid its passes."""
    real, asked = _native.Job, []

    class Job:
        def __init__(self, *given):
            self.job = real(*given)
            self.columns = self.job.columns

        def fit(self, ask):
            monkeypatch.undo()

            def counted(message):
                asked.append(message)
                if len(asked) == 4:
                    action()
                return ask(message)

            return self.job.fit(counted)

    monkeypatch.setattr(_native, "Job", Job)
    return asked


def test_a_worker_may_die_in_mid_fit(cluster, monkeypatch):
    asked = meddle(monkeypatch, cluster.kill_a_worker)
    assert_as_here(cluster, "y ~ a + b + g", {"method": "mle", "weights": "w", "penalty": 0.01})
    assert len(asked) > 4


def test_spark_fetches_rows_again_whose_file_is_not_at_hand(spark, monkeypatch, tmp_path_factory):
    def files():
        return [*tmp_path_factory.getbasetemp().glob("spark*/**/oddsfit-*")]

    before = set(files())

    def remove_one():
        next(file for file in files() if file not in before and not file.suffix).unlink()

    asked = meddle(monkeypatch, remove_one)
    assert_as_here(spark, "y ~ a", {})
    assert len(asked) > 4
    assert set(files()) <= before


def test_predictions_are_a_distributed_frame(cluster):
    fit = oddsfit.fit("y ~ a + b + ward", FRAME, penalty=0.01)
    frame = fit.predict(cluster.frame)
    assert type(frame) is type(cluster.frame)
    found = cluster.collect(frame)
    assert_allclose(found.probability.astype(float), fit.predict(FRAME), rtol=1e-12)
    assert list(found.label.dropna()) == [label for label in fit.classify(FRAME) if label]
    assert np.array_equal(found.a, FRAME.a)


def test_errors_name_their_cause(cluster):
    with pytest.raises(
        oddsfit.OddsfitError, match="`impute=` or `imputation=` needs all rows on one machine"
    ):
        oddsfit.fit("y ~ a", cluster.frame, impute=5)
    with pytest.raises(oddsfit.OddsfitError, match=r"no column `wart`.*`ward`"):
        oddsfit.fit("y ~ wart", cluster.frame)
    with pytest.raises(oddsfit.OddsfitError, match=r"`log\(a\)` is `NaN`.*within each partition"):
        oddsfit.fit("y ~ log(a)", cluster.frame)


def test_spark_takes_odd_columns(spark):
    from spark_job import check

    check(spark.frame.sparkSession)


def test_a_fit_runs_on_spark_connect(tmp_path):
    needs(shutil.which("java"), "Java, so Spark is not tested")
    # A process has one kind of session.
    job = [sys.executable, Path(__file__).with_name("spark_job.py")]
    subprocess.run(job, cwd=tmp_path, check=True, timeout=300)
