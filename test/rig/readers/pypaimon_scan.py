"""Scans Paimon tables with pypaimon. The argument is its catalog options, as JSON."""

import json
import sys

import pyarrow as pa
from pypaimon import CatalogFactory
from pypaimon.common.identifier import Identifier
from pypaimon.common.predicate import Predicate
from pypaimon.schema.data_types import PyarrowFieldParser
from pypaimon.table.file_store_table import FileStoreTable
from serve import Request, serve

METHODS = {"=": "equal", "<": "less_than", ">=": "greater_or_equal"}


def predicate(table: FileStoreTable, text: str) -> Predicate:
    column, operator, value = text.split(" ", 2)
    builder = table.new_read_builder().new_predicate_builder()
    if operator == "is":
        return builder.is_null(column)
    kind = PyarrowFieldParser.from_paimon_type(table.field_dict[column].type)
    return getattr(builder, METHODS[operator])(column, pa.scalar(value).cast(kind).as_py())


def main() -> None:
    options = json.loads(sys.argv[1])

    def scan(request: Request) -> pa.Table:
        database, name = request["table"].split(".", 1)
        catalog = CatalogFactory.create(options | {"warehouse": request["warehouse"]})
        table = catalog.get_table(Identifier.create(database, name))
        builder = table.new_read_builder()
        if request["filter"]:
            builder = builder.with_filter(predicate(table, request["filter"]))
        return builder.new_read().to_arrow(builder.new_scan().plan().splits())

    serve(scan)


if __name__ == "__main__":
    main()
