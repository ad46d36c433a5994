import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.hadoop.conf.Configuration;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.paimon.catalog.*;
import org.apache.paimon.data.*;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.options.Options;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.core.*;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.*;
import org.apache.paimon.table.Table;
import org.apache.paimon.table.sink.*;
import org.apache.paimon.types.*;

/**
 * Mirrors the Upsert workload with the writer that Paimon's Flink sink uses, without Flink: a consumer and a writer
 * for each core. The argument is JSON, from paimon.go. It prints the cost of the last of its runs.
 */
public class PaimonPeer {
    static final ObjectMapper JSON = new ObjectMapper();
    static final int CORES = Runtime.getRuntime().availableProcessors();
    static final List<String> COLUMNS =
            List.of("id", "customer_id", "quantity", "created_ms", "price", "score", "paid", "status", "region", "channel", "email", "note");
    static final Map<String, Integer> POSITIONS = new HashMap<>();

    public static void main(String[] args) throws Exception {
        JsonNode settings = JSON.readTree(args[0]);
        Configuration hadoop = new Configuration();
        settings.get("hadoop").fields().forEachRemaining(entry -> hadoop.set(entry.getKey(), entry.getValue().asText()));
        Options options = Options.fromMap(Map.of("warehouse", settings.get("warehouse").asText()));
        Catalog catalog = CatalogFactory.createCatalog(CatalogContext.create(options, hadoop));
        Schema.Builder schema = Schema.newBuilder().primaryKey("id").option("bucket", "4").option("changelog-producer", "input");
        for (int i = 0; i < COLUMNS.size(); i++) {
            POSITIONS.put(COLUMNS.get(i), i);
            schema.column(COLUMNS.get(i), i < 4 ? DataTypes.BIGINT() : i < 6 ? DataTypes.DOUBLE() : i < 7 ? DataTypes.BOOLEAN() : DataTypes.STRING());
        }
        var system = (com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        long wall = 0, cpu = 0;
        for (JsonNode run : settings.get("runs")) {
            Identifier name = Identifier.fromString(run.get("table").asText());
            catalog.createDatabase(name.getDatabaseName(), true);
            catalog.createTable(name, schema.build(), false);
            wall = -System.nanoTime();
            cpu = -system.getProcessCpuTime();
            mirror(settings, run, catalog.getTable(name));
            wall += System.nanoTime();
            cpu += system.getProcessCpuTime();
        }
        System.out.println("cost " + wall + " " + cpu);
        System.exit(0);
    }

    static void mirror(JsonNode settings, JsonNode run, Table table) throws Exception {
        StreamWriteBuilder builder = table.newStreamWriteBuilder();
        List<StreamTableWrite> writers = new ArrayList<>();
        for (int i = 0; i < CORES; i++) {
            writers.add(builder.newWrite());
            writers.get(i).withIOManager(IOManager.create(System.getProperty("java.io.tmpdir")));
        }
        AtomicLong left = new AtomicLong(run.get("events").asLong());
        ExecutorService threads = Executors.newCachedThreadPool();
        List<CompletableFuture<?>> consumers = new ArrayList<>();
        for (int i = 0; i < CORES; i++) {
            List<TopicPartition> partitions = new ArrayList<>();
            for (int id = i; id < settings.get("partitions").asInt(); id += CORES) {
                partitions.add(new TopicPartition(run.get("topic").asText(), id));
            }
            WriteSelector selector = builder.newWriteSelector().get();
            if (!partitions.isEmpty()) {
                consumers.add(async(threads, () -> consume(settings.get("broker").asText(), partitions, selector, writers, left)));
            }
        }
        CompletableFuture<?> all = CompletableFuture.allOf(consumers.toArray(CompletableFuture[]::new));
        try (StreamTableCommit commit = builder.newCommit()) {
            boolean done = false;
            for (long id = 0; !done; id++) {
                try {
                    all.get(settings.get("intervalMillis").asLong(), TimeUnit.MILLISECONDS);
                    done = true;
                } catch (TimeoutException due) {
                    // It is time for a commit.
                }
                long identifier = id;
                List<CommitMessage> messages = new ArrayList<>();
                writers.stream().map(writer -> async(threads, () -> {
                    synchronized (writer) {
                        return writer.prepareCommit(false, identifier);
                    }
                })).toList().forEach(prepared -> messages.addAll(prepared.join()));
                commit.commit(id, messages);
            }
        }
        for (StreamTableWrite writer : writers) {
            writer.close();
        }
    }

    static <T> CompletableFuture<T> async(Executor threads, Callable<T> task) {
        return CompletableFuture.supplyAsync(() -> {
            try {
                return task.call();
            } catch (Exception cause) {
                // The other threads would wait for ever for this one's events.
                cause.printStackTrace();
                Runtime.getRuntime().halt(1);
                return null;
            }
        }, threads);
    }

    static Void consume(String broker, List<TopicPartition> partitions, WriteSelector selector, List<StreamTableWrite> writers, AtomicLong left)
            throws Exception {
        Map<String, Object> options = Map.of("bootstrap.servers", broker, "max.poll.records", 5000, "max.partition.fetch.bytes", 4 << 20,
                "isolation.level", "read_committed", "enable.metrics.push", false, "fetch.max.wait.ms", 20);
        try (var consumer = new KafkaConsumer<>(options, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            while (left.get() > 0) {
                var records = consumer.poll(Duration.ofMillis(20));
                List<List<GenericRow>> shares = writers.stream().<List<GenericRow>>map(writer -> new ArrayList<>()).toList();
                for (var record : records) {
                    GenericRow row = parse(record.value());
                    shares.get(selector.select(row, writers.size())).add(row);
                }
                for (int i = 0; i < writers.size(); i++) {
                    synchronized (writers.get(i)) {
                        for (GenericRow row : shares.get(i)) {
                            writers.get(i).write(row);
                        }
                    }
                }
                left.addAndGet(-records.count());
            }
        }
        return null;
    }

    /** Returns an event's new row or, for a delete, its key. Like lakefeed, it writes no old rows. */
    static GenericRow parse(byte[] event) throws Exception {
        GenericRow row = new GenericRow(RowKind.DELETE, COLUMNS.size());
        try (JsonParser parser = JSON.getFactory().createParser(event)) {
            parser.nextToken();
            for (String part; (part = parser.nextFieldName()) != null; ) {
                boolean after = part.equals("after");
                if (parser.nextToken() != JsonToken.START_OBJECT || !after && !part.equals("before")) {
                    parser.skipChildren();
                    continue;
                }
                row.setRowKind(after ? RowKind.INSERT : RowKind.DELETE);
                for (String column; (column = parser.nextFieldName()) != null; ) {
                    parser.nextToken();
                    int i = POSITIONS.get(column);
                    if (after || i == 0) {
                        row.setField(i, valueOf(parser, i));
                    }
                }
            }
        }
        return row;
    }

    static Object valueOf(JsonParser parser, int column) throws Exception {
        if (column < 4) {
            return parser.getLongValue();
        } else if (column < 6) {
            return parser.getDoubleValue();
        }
        return column < 7 ? (Object) parser.getBooleanValue() : BinaryString.fromString(parser.getText());
    }
}
