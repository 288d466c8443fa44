"""Runs an exported model on a real engine, and returns its result as a data frame."""

from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pandas as pd

ROWS_AT_ONCE = 100


def sql_type(column):
    if pd.api.types.infer_dtype(column) == "date":
        return "DATE"
    return {"f": "DOUBLE PRECISION", "i": "INTEGER", "M": "TIMESTAMP"}.get(
        column.dtype.kind, "TEXT"
    )


def as_cells(frame):
    """The frame with its dates as ISO text, which every engine takes."""
    dates = [name for name in frame if sql_type(frame[name]) in ("DATE", "TIMESTAMP")]
    return frame.assign(**{name: frame[name].map(str, na_action="ignore") for name in dates})


def in_sql(connection, mark, fit, dialect, frame, **options):
    columns = ['"' + name.replace('"', '""') + f'" {sql_type(frame[name])}' for name in frame]
    connection.execute("DROP TABLE IF EXISTS data")
    connection.execute(f"CREATE TABLE data (row_id INTEGER, {', '.join(columns)})")
    rows = [*map(tuple, as_cells(frame).astype(object).where(frame.notna(), None).itertuples())]
    for start in range(0, len(rows), ROWS_AT_ONCE):
        batch = rows[start : start + ROWS_AT_ONCE]
        marks = ", ".join([f"({', '.join([mark] * len(batch[0]))})"] * len(batch))
        connection.execute(f"INSERT INTO data VALUES {marks}", [c for row in batch for c in row])
    result = connection.execute(fit.to_sql(dialect, keep=["row_id"], **options))
    found = pd.DataFrame(result.fetchall(), columns=[column[0] for column in result.description])
    return found.sort_values("row_id").drop(columns="row_id")


def in_onnx(fit, frame, **options):
    graph, frame = fit.to_onnx(**options), as_cells(frame)
    onnx.checker.check_model(onnx.load_from_string(graph), full_check=True)
    session = onnxruntime.InferenceSession(graph)
    feed = {
        given.name: (
            frame[given.name].fillna("").to_numpy(object)
            if "string" in given.type
            else frame[given.name].astype(object).replace({"no": 0, "yes": 1}).to_numpy(float)
        ).reshape([-1] + [1] * (len(given.shape) - 1))
        for given in session.get_inputs()
    }
    outputs = zip(session.get_outputs(), session.run(None, feed), strict=True)
    return pd.DataFrame({output.name: values.ravel() for output, values in outputs})


def assert_agrees(engine, fit, frame):
    """Every row has a score, and the engine's is that of `predict`. Returns those scores."""
    found = engine(fit, frame).filter(like="probability").to_numpy(float, na_value=np.nan)
    scores = fit.predict(frame)
    np.testing.assert_allclose(found.squeeze(), scores, rtol=0, atol=1e-9, equal_nan=False)
    return scores


def explaining(fit, **options):
    """The model as the engines take it, with its exports explained."""
    return SimpleNamespace(
        to_sql=lambda *words, **more: fit.to_sql(*words, explain=True, **more, **options),
        to_onnx=lambda: fit.to_onnx(explain=True, **options),
    )
