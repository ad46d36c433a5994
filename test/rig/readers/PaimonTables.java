import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.paimon.catalog.*;
import org.apache.paimon.data.*;
import org.apache.paimon.format.*;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.options.*;
import org.apache.paimon.predicate.*;
import org.apache.paimon.schema.*;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.*;
import org.apache.paimon.table.*;
import org.apache.paimon.table.sink.*;
import org.apache.paimon.table.source.*;
import org.apache.paimon.types.*;
import org.apache.paimon.utils.TypeUtils;

/** Reads and changes Paimon tables on request, in the protocol of serve.py. The argument is Hadoop's settings, as JSON. */
public class PaimonTables {
    static final ObjectMapper JSON = new ObjectMapper();

    public static void main(String[] args) throws Exception {
        Configuration hadoop = new Configuration();
        strings(args[0]).forEach(hadoop::set);
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream replies = new PrintStream(new FileOutputStream("/dev/fd/3"), true, StandardCharsets.UTF_8);
        for (String line; (line = requests.readLine()) != null; ) {
            Map<String, String> request = strings(line);
            // lakefeed commits between requests.
            Options options = Options.fromMap(Map.of("warehouse", request.get("warehouse"), "cache-enabled", "false"));
            StringWriter failure = new StringWriter();
            try (Catalog catalog = CatalogFactory.createCatalog(CatalogContext.create(options, hadoop))) {
                answer(catalog, Identifier.fromString(request.get("table")), request);
            } catch (Throwable cause) {
                cause.printStackTrace(new PrintWriter(failure));
            }
            replies.println(JSON.writeValueAsString(failure.toString()));
        }
    }

    @SuppressWarnings("unchecked")
    static Map<String, String> strings(String object) throws IOException {
        return JSON.readValue(object, LinkedHashMap.class);
    }

    static List<String> names(Map<String, String> request, String key) {
        return request.containsKey(key) ? List.of(request.get(key).split(",")) : List.of();
    }

    static void answer(Catalog catalog, Identifier name, Map<String, String> request) throws Exception {
        Map<String, String> options = strings(request.getOrDefault("options", "{}"));
        if (request.get("action").equals("create")) {
            Schema.Builder schema = Schema.newBuilder();
            JSON.readTree(request.get("columns")).fields()
                    .forEachRemaining(column -> schema.column(column.getKey(), DataTypeJsonParser.parseDataType(column.getValue())));
            catalog.createDatabase(name.getDatabaseName(), true);
            catalog.createTable(name, schema.primaryKey(names(request, "key")).partitionKeys(names(request, "partitionBy")).options(options).build(), false);
            return;
        }
        Table table = catalog.getTable(name).copy(options);
        switch (request.get("action")) {
            case "scan" -> {
                ReadBuilder builder = table.newReadBuilder();
                if (!request.getOrDefault("filter", "").isEmpty()) {
                    builder.withFilter(predicate(table.rowType(), request.get("filter")));
                }
                save(builder, builder.newScan().plan().splits(), request.get("output"));
            }
            case "follow" -> follow(catalog.getTable(Identifier.fromString(request.get("table") + "$audit_log")), table, request.get("output"));
            case "write" -> write(table, request.get("rows"));
            case "compact" -> compact(table);
            case "expire" -> table.newExpireSnapshots().config(ExpireConfig.builder().snapshotRetainMin(1).snapshotRetainMax(1).build()).expire();
            case "tag" -> table.createTag(request.get("name"));
            case "rollback" -> table.rollbackTo(Long.parseLong(request.get("snapshot")));
            case "addColumn" -> catalog.alterTable(name, SchemaChange.addColumn(request.get("name"), DataTypes.STRING()), false);
            default -> throw new IllegalArgumentException(request.get("action"));
        }
    }

    static Predicate predicate(RowType type, String filter) {
        String[] words = filter.split(" ", 3);
        PredicateBuilder builder = new PredicateBuilder(type);
        int column = builder.indexOf(words[0]);
        if (words[1].equals("is")) {
            return builder.isNull(column);
        }
        Object value = TypeUtils.castFromString(words[2], type.getTypeAt(column));
        return switch (words[1]) {
            case "=" -> builder.equal(column, value);
            case "<" -> builder.lessThan(column, value);
            case ">=" -> builder.greaterOrEqual(column, value);
            default -> throw new IllegalArgumentException(filter);
        };
    }

    static void save(ReadBuilder builder, List<Split> splits, String output) throws Exception {
        try (var file = LocalFileIO.create().newOutputStream(new Path(output), true);
                FormatWriter writer = FileFormat.fromIdentifier("parquet", new Options()).createWriterFactory(builder.readType()).create(file, "uncompressed");
                var rows = builder.newRead().executeFilter().createReader(splits).toCloseableIterator()) {
            while (rows.hasNext()) {
                writer.addElement(rows.next());
            }
        }
    }

    /** Reads every change with the streaming scan that Flink's source uses. */
    static void follow(Table auditLog, Table table, String output) throws Exception {
        ReadBuilder builder = auditLog.copy(Map.of("scan.snapshot-id", "1")).newReadBuilder();
        StreamTableScan scan = builder.newStreamScan();
        List<Split> splits = new ArrayList<>();
        do {
            splits.addAll(scan.plan().splits());
        } while (scan.checkpoint() <= table.latestSnapshot().get().id());
        save(builder, splits, output);
    }

    /** Commits JSON objects, one a line. One that starts with "-" is a delete. */
    static void write(Table table, String lines) throws Exception {
        BatchWriteBuilder builder = table.newBatchWriteBuilder();
        List<DataField> fields = table.rowType().getFields();
        try (BatchTableWrite write = builder.newWrite(); BatchTableCommit commit = builder.newCommit()) {
            for (String line : lines.split("\n")) {
                boolean deleted = line.startsWith("-");
                JsonNode object = JSON.readTree(line.substring(deleted ? 1 : 0));
                GenericRow row = new GenericRow(deleted ? RowKind.DELETE : RowKind.INSERT, fields.size());
                for (int i = 0; i < fields.size(); i++) {
                    row.setField(i, valueOf(object.path(fields.get(i).name()), fields.get(i).type()));
                }
                write.write(row);
            }
            commit.commit(write.prepareCommit());
        }
    }

    static Object valueOf(JsonNode value, DataType type) {
        if (value.isMissingNode() || value.isNull()) {
            return null;
        }
        if (type.is(DataTypeFamily.BINARY_STRING)) {
            return Base64.getDecoder().decode(value.asText());
        }
        return TypeUtils.castFromString(value.isContainerNode() ? value.toString() : value.asText(), type);
    }

    static void compact(Table table) throws Exception {
        BatchWriteBuilder builder = table.newBatchWriteBuilder();
        try (BatchTableWrite write = builder.newWrite(); BatchTableCommit commit = builder.newCommit()) {
            for (var bucket : ((FileStoreTable) table).newSnapshotReader().bucketEntries()) {
                write.compact(bucket.partition(), bucket.bucket(), true);
            }
            commit.commit(write.prepareCommit());
        }
    }
}
