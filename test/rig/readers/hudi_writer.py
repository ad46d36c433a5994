"""Mirrors a topic of the Upsert workload with Hudi's own writer. The argument is Spark's configuration, as JSON.

The answer is what the run cost the JVM, which does all the work.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark import SparkConf
from pyspark.sql import SparkSession
from serve import Request, serve

ROW = (
    "struct<id:long,customer_id:long,quantity:long,created_ms:long,price:double,score:double,paid:boolean,"
    "status:string,region:string,channel:string,email:string,note:string>"
)

# Hudi's advice for streaming upserts: merge-on-read with a bucket index. Compaction is inline, so that it is timed.
OPTIONS = {
    "hoodie.table.name": "orders",
    "hoodie.datasource.write.table.type": "MERGE_ON_READ",
    "hoodie.datasource.write.operation": "upsert",
    "hoodie.datasource.write.recordkey.field": "id",
    "hoodie.datasource.write.precombine.field": "kafka_offset",
    "hoodie.index.type": "BUCKET",
    "hoodie.bucket.index.num.buckets": "4",
    "hoodie.metadata.enable": "false",
    "hoodie.embed.timeline.server": "false",
    "hoodie.write.markers.type": "DIRECT",
    "hoodie.parquet.compression.codec": "zstd",
    "hoodie.datasource.compaction.async.enable": "false",
    "hoodie.compact.inline": "true",
    "hoodie.datasource.write.streaming.ignore.failed.batch": "false",
}


def cpu_seconds(process: Path) -> float:
    fields = (process / "stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_bytes(process: Path) -> int:
    return int((process / "status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def main() -> None:
    settings = SparkConf().setAll(list(json.loads(sys.argv[1]).items()))
    spark = SparkSession.builder.config(conf=settings).getOrCreate()
    # The bean's name is pid@host.
    gateway: Any = spark._jvm
    jvm = Path("/proc") / gateway.java.lang.management.ManagementFactory.getRuntimeMXBean().getName().partition("@")[0]

    def mirror(request: Request) -> pa.Table:
        began, cpu = time.monotonic(), cpu_seconds(jvm)
        source = spark.readStream.format("kafka").option("kafka.bootstrap.servers", request["brokers"])
        source = source.options(subscribe=request["topic"], startingOffsets="earliest", maxOffsetsPerTrigger="1000000")
        envelope = f"from_json(string(value), 'op string, before {ROW}, after {ROW}') AS e"
        events = source.load().selectExpr("offset AS kafka_offset", envelope)
        rows = events.selectExpr("kafka_offset", "e.op = 'd' AS _hoodie_is_deleted", "coalesce(e.after, e.before) AS r")
        sink = rows.select("r.*", "kafka_offset", "_hoodie_is_deleted").writeStream.format("hudi").options(**OPTIONS)
        sink = sink.option("checkpointLocation", "file://" + request["output"] + ".checkpoint")
        sink.trigger(availableNow=True).start(request["location"]).awaitTermination()
        cost = {"wall": time.monotonic() - began, "cpu": cpu_seconds(jvm) - cpu, "peak": float(peak_bytes(jvm))}
        return pa.Table.from_pylist([cost])

    serve(mirror)


if __name__ == "__main__":
    main()
