"""Runs an exported model on a real engine, and returns its result as a data frame."""

import onnx
import onnxruntime
import pandas as pd


def in_sql(connection, mark, fit, dialect, frame):
    kinds = {"f": "DOUBLE PRECISION", "i": "INTEGER"}
    names = ['"' + name.replace('"', '""') + '"' for name in frame]
    columns = (f"{n} {kinds.get(t.kind, 'TEXT')}" for n, t in zip(names, frame.dtypes, strict=True))
    connection.execute("DROP TABLE IF EXISTS data")
    connection.execute(f"CREATE TABLE data (row_id INTEGER, {', '.join(columns)})")
    rows = frame.astype(object).where(frame.notna(), None).itertuples()
    for row in rows:
        connection.execute(f"INSERT INTO data VALUES ({', '.join([mark] * len(row))})", tuple(row))
    result = connection.execute(fit.to_sql(dialect, keep=["row_id"]))
    found = pd.DataFrame(result.fetchall(), columns=[column[0] for column in result.description])
    return found.sort_values("row_id").drop(columns="row_id")


def in_onnx(fit, frame):
    graph = fit.to_onnx()
    onnx.checker.check_model(onnx.load_from_string(graph), full_check=True)
    session = onnxruntime.InferenceSession(graph)
    feed = {
        given.name: (
            frame[given.name].fillna("").to_numpy(object)
            if "string" in given.type
            else frame[given.name].to_numpy(float)
        ).reshape([-1] + [1] * (len(given.shape) - 1))
        for given in session.get_inputs()
    }
    outputs = zip(session.get_outputs(), session.run(None, feed), strict=True)
    return pd.DataFrame({output.name: values.ravel() for output, values in outputs})
