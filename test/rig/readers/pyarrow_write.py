"""Writes a Parquet or ORC file of one column, v, with pyarrow. The values come as a JSON array of strings."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import orc
from serve import Request, serve


def write(request: Request) -> pa.Table:
    texts = pa.array(json.loads(request["values"]), pa.string())
    table = pa.table({"v": texts.cast(pa.type_for_alias(request["type"]))})
    if request["format"] == "orc":
        orc.write_table(table, request["path"])
    else:
        pq.write_table(table, request["path"], use_deprecated_int96_timestamps=request["format"] == "int96")
    return pa.table({})


if __name__ == "__main__":
    serve(write)
