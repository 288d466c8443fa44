"""Real engines for the tests to run against, and the order of the files."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import duckdb
import pytest
from engines import in_onnx, in_sql
from support import needs


def pytest_collection_modifyitems(items):
    """The pairs take longest, and would leave the other workers idle if they came last."""
    items.sort(key=lambda item: item.path.name != "test_pairs.py")


@pytest.fixture(scope="session")
def postgres():
    """A connection to a new PostgreSQL server that listens on a socket file only."""
    import psycopg

    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    programs = Path(needs(found[0], "PostgreSQL")).parent
    # The server refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *words):
            call = [programs / program, "-D", f"{folder}/data", *words]
            subprocess.run(call, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "-w", "-o", f"-k {folder} -c listen_addresses=''", "start")
        try:
            with psycopg.connect(host=folder, user="tester", dbname="postgres") as connection:
                connection.autocommit = True
                yield connection
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = needs(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(params=["sqlite", "duckdb", "postgres", "onnx"])
def engine(request):
    dialect = request.param
    if dialect == "onnx":
        return in_onnx
    if dialect == "postgres":
        connection, mark = request.getfixturevalue("postgres"), "%s"
    else:
        connection, mark = {"sqlite": sqlite3, "duckdb": duckdb}[dialect].connect(":memory:"), "?"
    return lambda fit, frame, **options: in_sql(connection, mark, fit, dialect, frame, **options)
