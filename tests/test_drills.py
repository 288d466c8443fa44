"""What happens when things go wrong round a fit: signals, pipes, disks, forks and memory."""

import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from support import shell, study

import oddsfit

FRAME = study(0, 60_000)
COMMAND = [sys.executable, "-m", "oddsfit"]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("drills") / "table.csv"
    FRAME.assign(shop=FRAME.set % 9000).to_csv(path, index=False)
    return path


@pytest.fixture
def model(file, tmp_path):
    oddsfit.fit("y ~ a", file).save(tmp_path / "model.json")
    return tmp_path / "model.json"


def busy_seconds(pid):
    import psutil

    return psutil.Process(pid).cpu_times().user


def interrupted(call, after):
    """The exit code, the errors, and the processor seconds that `call` spent after Ctrl-C."""
    with subprocess.Popen(call, stderr=subprocess.PIPE, text=True) as child:
        while child.poll() is None and (before := busy_seconds(child.pid)) < after:
            time.sleep(0.02)
        child.send_signal(signal.SIGINT)
        errors, (_, status, usage) = child.stderr.read(), os.wait4(child.pid, 0)
    return os.waitstatus_to_exitcode(status), errors, usage.ru_utime - before


def test_ctrl_c_stops_the_shell(file):
    call = [*COMMAND, "fit", file, "y ~ a + g", "--validate=bootstrap", "--resamples=100000"]
    code, errors, spent = interrupted(call, 1)
    assert (code, errors) == (-signal.SIGINT, "") and spent < 1


@pytest.mark.parametrize(
    "options",
    [
        '"y ~ a + g", validate="bootstrap", resamples=100_000',
        '"y ~ a + C(shop)", ci="profile"',
        '"grade ~ a + C(shop)", family="multinomial", penalty="cv", l1_ratio=1',
    ],
)
def test_ctrl_c_stops_python(file, options):
    formula, rest = options.split(", ", 1)
    code = f"import oddsfit; oddsfit.fit({formula}, {str(file)!r}, threads=1, {rest})"
    _, errors, spent = interrupted([sys.executable, "-c", code], 2.5)
    assert errors.endswith("KeyboardInterrupt\n") and spent < 1


def test_a_closed_pipe_is_quiet(file, model):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "predict", model, file], **pipes) as child:
        child.stdout.readline()
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 0)


@pytest.mark.parametrize("handler", [signal.SIG_IGN, signal.SIG_DFL], ids=["full", "killed"])
def test_a_write_that_stops_halfway_leaves_the_old_file(file, model, handler):
    code = (
        f"import signal, sys, oddsfit; signal.signal(signal.SIGXFSZ, signal.{handler.name});"
        "sys.exit(oddsfit._native.command(sys.argv))"
    )
    old = model.read_bytes()
    done = subprocess.run(
        [sys.executable, "-c", code, "fit", file, "y ~ a * g", "-o", model],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )
    assert done.returncode == (1 if handler == signal.SIG_IGN else -signal.SIGXFSZ)
    assert model.read_bytes() == old
    if handler == signal.SIG_IGN:
        assert b"model.json" in done.stderr and list(model.parent.iterdir()) == [model]


def save_unprivileged(folder):
    fit = oddsfit.fit("y ~ b", FRAME)
    os.chdir(folder)
    # Root may write anywhere.
    if os.geteuid() == 0:
        os.seteuid(65534)
    fit.save("model.json")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_read_only_folder_is_an_error_that_names_the_file(model):
    old = model.read_bytes()
    model.parent.chmod(0o555)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        result = pool.apply_async(save_unprivileged, [model.parent])
        with pytest.raises(PermissionError, match=r"model\.json"):
            result.get(60)
    assert model.read_bytes() == old


def test_no_output_overwrites_an_input(file, model, tmp_path):
    (link := tmp_path / "link").symlink_to(file)
    old = file.read_bytes()
    for words in [
        ["fit", file, "y ~ a", "--report", link],
        ["predict", model, file, "-o", link],
        ["predict", model, file, "-o", model],
        ["learn", file, "y ~ a", "-o", link],
        ["scorecard", file, "y ~ a", "-o", link],
        ["export", model, "--to", "sql", "-o", model],
    ]:
        assert "overwritten" in shell(*words).stderr
    with file.open() as piped:
        assert "overwritten" in shell("fit", "-", "y ~ a", "-o", file, stdin=piped).stderr
    for make in (oddsfit.fit, oddsfit.scorecard):
        with pytest.raises(oddsfit.OddsfitError, match="overwritten"):
            make("y ~ a", file, report=link)
    with pytest.raises(oddsfit.OddsfitError, match="overwritten"):
        oddsfit.learn(file, "y ~ a", checkpoint=link)
    assert file.read_bytes() == old


def everything(_=None):
    estimator = oddsfit.LogisticRegression(l1_ratio=0.5).fit(FRAME[["a", "b"]], FRAME.grade)
    return oddsfit.fit("y ~ ns(a, 3) + b * g", FRAME).to_dict(), estimator.coef_.tobytes()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forks_processes_and_threads_give_the_same_bits():
    want = everything()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(everything, range(2)).get(120) == [want] * 2
    assert joblib.Parallel(2)(joblib.delayed(everything)() for _ in range(2)) == [want] * 2
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(everything, range(16))) == [want] * 16


def limited(*words):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1200 << 20,) * 2)

    return shell(*words, preexec_fn=limit, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})


@pytest.mark.parametrize(
    "words",
    [
        ["fit", "y ~ C(shop)"],
        ["fit", "y ~ ns(a, 50):ns(b, 50):poly(set, 3)", "--penalty=1"],
        ["fit", "C(shop) ~ C(set)", "--penalty=1", "--family=multinomial"],
        ["learn", "y ~ a", "--bits=28"],
    ],
)
def test_too_large_a_problem_is_refused_with_its_size(file, words):
    done = limited(words[0], file, *words[1:])
    assert done.returncode == 1
    assert " GB" in done.stderr and "memory" in done.stderr


def test_a_file_beyond_the_limit_on_memory_spills_by_itself(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "large.csv"
    text = pd.DataFrame(rng.integers(0, 2, (10_000, 20))).add_prefix("x").to_csv(index=False)
    path.write_text(text + text.split("\n", 1)[1] * 699)
    assert "7000000 used" in limited("fit", path, "x0 ~ .").stdout
