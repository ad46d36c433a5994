"""The peers of the Batch workload, and the reader that checks every side's output.

batch_peers.py duckdb|pyarrow FORMAT INPUT FORMAT OUTPUT COLUMNS prints the wall and CPU seconds of one conversion.
batch_peers.py dump FORMAT FOLDER prints a folder's rows as an Arrow stream.
"""

import importlib
import json
import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.csv as csv
import pyarrow.dataset as ds
import pyarrow.orc as orc
import pyarrow.parquet as pq

Columns = list[list[str]]
ARROW_TYPES = {"long": pa.int64(), "double": pa.float64(), "boolean": pa.bool_(), "string": pa.string()}
GROUP_ROWS = 122_880  # DuckDB's row group


def duckdb_statement(source: str, folder: Path, output: Path, columns: Columns) -> str:
    types = "{" + ", ".join(f"{name}: '{kind}'" for name, kind in columns) + "}"
    if source == "csv":
        scan = f"read_csv('{folder}/*', columns = {types}, header = false, auto_detect = false)"
    else:
        scan = f"read_json('{folder}/*', columns = {types}, format = 'newline_delimited')"
    return f"COPY (FROM {scan}) TO '{output}' (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1)"


def with_pyarrow(source: str, folder: Path, target: str, output: Path, columns: Columns) -> None:
    schema = pa.schema([(name, ARROW_TYPES[kind]) for name, kind in columns])
    formats = {"csv": ds.CsvFileFormat(read_options=csv.ReadOptions(column_names=schema.names)), "jsonl": "json"}
    if target == "orc":
        writer = orc.ORCWriter(
            output, compression="zstd", compression_strategy="speed", dictionary_key_size_threshold=0.8
        )
    else:
        writer = pq.ParquetWriter(output, schema, compression="zstd", compression_level=1)
    with writer:
        group: list[pa.RecordBatch] = []
        for batch in ds.dataset(folder, schema=schema, format=formats.get(source, source)).to_batches():
            group.append(batch)
            if sum(map(len, group)) >= GROUP_ROWS:
                writer.write(pa.Table.from_batches(group))
                group = []
        writer.write(pa.Table.from_batches(group, schema))


def convert(side: str, source: str, folder: str, target: str, output: str, columns: str) -> None:
    database = None
    if side == "duckdb":
        # Its guide advises dropping the order of rows for large conversions.
        settings = {"preserve_insertion_order": False, "autoinstall_known_extensions": False}
        database = importlib.import_module("duckdb").connect(config=settings)
        database.execute("SET enable_progress_bar = false")
    file = Path(output) / f"part.{target}"
    wall, cpu = time.perf_counter(), time.process_time()
    if database:
        database.execute(duckdb_statement(source, Path(folder), file, json.loads(columns)))
    else:
        with_pyarrow(source, Path(folder), target, file, json.loads(columns))
    print(time.perf_counter() - wall, time.process_time() - cpu)


def dump(kind: str, folder: str) -> None:
    rows = ds.dataset(folder, format=kind)
    with pa.ipc.new_stream(sys.stdout.buffer, rows.schema) as stream:
        # File by file and part by part, since a dataset reads ahead without bound.
        for path in rows.files:
            if kind == "orc":
                file = orc.ORCFile(path)
                batches = (file.read_stripe(stripe) for stripe in range(file.nstripes))
            else:
                batches = pq.ParquetFile(path, pre_buffer=False).iter_batches()
            for batch in batches:
                stream.write_batch(batch)


if __name__ == "__main__":
    if sys.argv[1] == "dump":
        dump(*sys.argv[2:])
    else:
        convert(*sys.argv[1:])
