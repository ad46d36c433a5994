"""Reads Hudi tables with hudi-rs. The argument is its storage options, as JSON."""

import json
import sys

import pyarrow as pa
from hudi import HudiQueryType, HudiReadOptions, HudiTable
from serve import Request, serve


def main() -> None:
    storage = json.loads(sys.argv[1])

    def read(request: Request) -> pa.Table:
        options = HudiReadOptions()
        if request["after"]:
            options = options.with_query_type(HudiQueryType.Incremental).with_start_timestamp(request["after"])
        if request["filter"]:
            column, operator, value = request["filter"].split(" ", 2)
            options = options.with_filters([(column, operator, value.strip("'"))])
        table = HudiTable(request["location"], storage)
        batches = [pa.Table.from_batches([batch]) for batch in table.read(options)]
        rows = pa.concat_tables(batches, promote_options="default") if batches else table.get_schema().empty_table()
        return rows.drop_columns([name for name in rows.column_names if name.startswith(("_hoodie_", "_lakefeed_"))])

    serve(read)


if __name__ == "__main__":
    main()
