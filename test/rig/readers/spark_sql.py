"""Runs Spark SQL statements in one session. The argument is its configuration, as JSON."""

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

    def run(request: Request) -> pa.Table:
        result = spark.sql(request["sql"])
        if not result.columns:
            return pa.table({})
        # Going through Parquet keeps the types, and is far quicker than collecting rows in Python.
        folder = request["output"] + ".parquet"
        result.write.parquet("file://" + folder)
        return pq.read_table(folder)

    serve(run)


if __name__ == "__main__":
    main()
