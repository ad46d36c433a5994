"""Reads local folders of Parquet, ORC, CSV or JSON Lines files with pyarrow."""

import pyarrow as pa
import pyarrow.dataset as ds
from serve import Request, serve


def read(request: Request) -> pa.Table:
    return ds.dataset(request["folder"], format=request["format"]).to_table()


if __name__ == "__main__":
    serve(read)
