import java.lang.management.ManagementFactory;
import java.util.*;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.*;
import org.apache.flink.table.api.*;
import org.apache.flink.table.catalog.Catalog;
import org.apache.iceberg.flink.FlinkCatalogFactory;

/**
 * Mirrors topics into Iceberg with Flink SQL, in one process with a task for each core. The argument is JSON, from
 * flink.go. It prints the cost of the last of its runs, from when the job is running.
 */
public class FlinkPeer {
    static final String COLUMNS = "id BIGINT NOT NULL, customer_id BIGINT, quantity BIGINT, created_ms BIGINT, price DOUBLE, score DOUBLE, "
            + "paid BOOLEAN, status STRING, region STRING, channel STRING, email STRING, note STRING";

    public static void main(String[] args) throws Exception {
        JsonNode settings = new ObjectMapper().readTree(args[0]);
        Map<String, String> options = new HashMap<>(Map.of(
                "parallelism.default", "" + Runtime.getRuntime().availableProcessors(),
                "execution.checkpointing.interval", settings.get("intervalMillis").asText() + "ms",
                "pipeline.object-reuse", "true",
                "restart-strategy.type", "none",
                // A key's changes come in order from one partition.
                "table.exec.sink.upsert-materialize", "NONE"));
        for (String address : List.of("rest.address", "rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host", "taskmanager.host")) {
            options.put(address, "127.0.0.1");
        }
        TableEnvironment flink = TableEnvironment.create(Configuration.fromMap(options));
        flink.registerCatalog("lake", catalog(settings));
        flink.executeSql("CREATE DATABASE IF NOT EXISTS lake.bench");

        var system = (com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        long wall = 0, cpu = 0;
        for (JsonNode run : settings.get("runs")) {
            JobClient job = start(flink, settings.get("broker").asText(), run);
            while (job.getJobStatus().get() == JobStatus.INITIALIZING || job.getJobStatus().get() == JobStatus.CREATED) {
                Thread.sleep(20);
            }
            wall = -System.nanoTime();
            cpu = -system.getProcessCpuTime();
            job.getJobExecutionResult().get();
            wall += System.nanoTime();
            cpu += system.getProcessCpuTime();
        }
        System.out.println("cost " + wall + " " + cpu);
        System.exit(0);
    }

    static Catalog catalog(JsonNode settings) {
        var hadoop = new org.apache.hadoop.conf.Configuration();
        settings.get("hadoop").fields().forEachRemaining(entry -> hadoop.set(entry.getKey(), entry.getValue().asText()));
        Map<String, String> properties = new HashMap<>(Map.of("catalog-type", "hadoop"));
        settings.get("catalog").fields().forEachRemaining(entry -> properties.put(entry.getKey(), entry.getValue().asText()));
        // CREATE CATALOG has no way to pass Hadoop's settings.
        return new FlinkCatalogFactory() {
            Catalog create() {
                return createCatalog("lake", properties, hadoop);
            }
        }.create();
    }

    static JobClient start(TableEnvironment flink, String broker, JsonNode run) {
        String table = run.get("table").asText();
        boolean upsert = run.get("upsert").asBoolean();
        flink.executeSql("""
                CREATE TEMPORARY TABLE %s (%s) WITH ('connector'='kafka', 'topic'='%s', 'format'='%s', 'scan.bounded.mode'='latest-offset',
                'scan.startup.mode'='earliest-offset', 'properties.bootstrap.servers'='%s', 'properties.group.id'='%s',
                'properties.max.poll.records'='5000', 'properties.max.partition.fetch.bytes'='4194304',
                'properties.isolation.level'='read_committed', 'properties.enable.metrics.push'='false')""".formatted(
                table, COLUMNS, run.get("topic").asText(), upsert ? "debezium-json" : "json", broker, table));
        flink.executeSql("""
                CREATE TABLE lake.bench.%s (%s%s) WITH ('format-version'='2', 'write.upsert.enabled'='%s',
                'write.parquet.compression-codec'='zstd', 'write.parquet.compression-level'='1')""".formatted(
                table, COLUMNS, upsert ? ", PRIMARY KEY (id) NOT ENFORCED" : "", upsert));
        return flink.executeSql("INSERT INTO lake.bench.%s SELECT * FROM %s".formatted(table, table)).getJobClient().orElseThrow();
    }
}
