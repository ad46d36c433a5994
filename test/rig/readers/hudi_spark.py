"""Reads Hudi tables with one of Hudi's Spark bundles. The argument is Spark's configuration, as JSON."""

import json
import sys

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import SparkConf
from pyspark.sql import SparkSession
from serve import Request, serve


def main() -> None:
    settings = SparkConf().setAll(list(json.loads(sys.argv[1]).items()))
    spark = SparkSession.builder.config(conf=settings).getOrCreate()

    def read(request: Request) -> pa.Table:
        reader = spark.read.format("hudi")
        if request["after"]:
            reader = reader.option("hoodie.datasource.query.type", "incremental")
            reader = reader.option("hoodie.datasource.read.begin.instanttime", request["after"])
        rows = reader.load(request["location"]).where(request["filter"] or "true")
        own = [name for name in rows.columns if name.startswith(("_hoodie_", "_lakefeed_"))]
        # Hudi 1.2 finds no changes in a copy-on-write table unless the commit time is selected.
        late = ["_hoodie_commit_time"] if request["after"] else []
        rows = rows.drop(*[name for name in own if name not in late])
        folder = request["output"] + ".parquet"
        rows.write.parquet("file://" + folder)
        return pq.read_table(folder).drop_columns(late)

    serve(read)


if __name__ == "__main__":
    main()
