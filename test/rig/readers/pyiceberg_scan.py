"""Scans Iceberg tables with PyIceberg. The argument is its file properties, as JSON."""

import json
import sys

import pyarrow as pa
from pyiceberg.table import StaticTable
from serve import Request, serve


def main() -> None:
    properties = json.loads(sys.argv[1])

    def scan(request: Request) -> pa.Table:
        table = StaticTable.from_metadata(request["location"], properties)
        return table.scan(row_filter=request["filter"] or "true").to_arrow()

    serve(scan)


if __name__ == "__main__":
    main()
