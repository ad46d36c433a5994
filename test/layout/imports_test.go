package layout

import (
	"go/token"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Any package may import these.
var everywhere = []string{"checkpoint", "internal/retry", "internal/background"}

// What a table format, and a step of a batch job, may import.
var (
	tableFormatImports = []string{
		"lake", "lake/commit", "lake/keys", "lake/maintain", "lake/datafile", "lake/backfill",
		"formats/...", "connectors/store",
	}
	stepImports = []string{
		"batch/flow", "batch/script", "batch/steps/internal/...", "configs", "formats/...", "connectors/store",
	}
)

// mayImport is the layout that docs/architecture.md draws. A package comes under the longest folder that holds it.
// It may import that folder's packages, and those listed. "/..." takes in the packages below a folder too.
var mayImport = map[string][]string{
	"checkpoint":          {},
	"internal/retry":      {},
	"internal/background": {},
	"configs":             {"connectors/auth"},
	"formats":             {},

	"connectors/auth":           {},
	"connectors/store":          {"connectors/auth"},
	"connectors/kafka":          {"connectors/auth"},
	"connectors/schemaregistry": {"connectors/auth"},
	"connectors/embeddings":     {"connectors/auth"},
	"connectors/milvus":         {"connectors/auth"},
	"connectors/database":       {"connectors/auth", "formats/..."},

	"lake":          {"formats/...", "connectors/store"},
	"lake/iceberg":  append([]string{"connectors/auth"}, tableFormatImports...),
	"lake/paimon":   tableFormatImports,
	"lake/hudi":     tableFormatImports,
	"lake/laketest": {"lake", "lake/maintain", "formats/...", "connectors/store/..."},

	"stream": {
		"lake", "lake/backfill", "lake/maintain", "formats/...", "configs",
		"connectors/store", "connectors/schemaregistry",
	},
	"stream/source":             {"formats/events"},
	"stream/source/kafkasource": {"stream/source", "connectors/kafka", "formats/events", "configs"},
	"stream/route":              {"lake", "formats/...", "configs"},

	"batch":                {"lake", "formats/...", "configs", "connectors/store"},
	"batch/script":         {"configs"},
	"batch/schedule":       {"formats/..."},
	"batch/flow":           {"batch/script", "lake", "formats/...", "configs", "connectors/store"},
	"batch/dbsync":         append([]string{"batch/steps/database", "connectors/database", "lake"}, stepImports...),
	"batch/steps/internal": stepImports,
	"batch/steps/database": append([]string{"connectors/database"}, stepImports...),
	"batch/steps/embed":    append([]string{"connectors/embeddings"}, stepImports...),
	"batch/steps/extract":  stepImports,
	"batch/steps/files":    stepImports,
	"batch/steps/milvus":   append([]string{"connectors/milvus"}, stepImports...),
	"batch/steps/stream":   stepImports,
	"batch/steps/table":    append([]string{"lake", "lake/backfill", "lake/keys"}, stepImports...),

	"internal/daemon": {"stream", "stream/admin", "configs"},
	"console": {
		"internal/daemon", "stream", "stream/deadletter", "batch", "batch/flow", "batch/script",
		"lake", "formats/...", "configs", "connectors/store",
	},
}

// onlyFrom gives the one folder that may import a package. Its mechanism is then built once, behind a contract.
var onlyFrom = map[string]string{
	"lakefeed/lake/iceberg/...":                   "lake/iceberg",
	"lakefeed/lake/paimon/...":                    "lake/paimon",
	"lakefeed/lake/hudi/...":                      "lake/hudi",
	"github.com/apache/iceberg-go/...":            "lake/iceberg",
	"github.com/segmentio/kafka-go/...":           "connectors/kafka",
	"github.com/twmb/franz-go/...":                "connectors/kafka",
	"github.com/aws/aws-sdk-go-v2/config":         "connectors/auth",
	"golang.org/x/oauth2/...":                     "connectors/auth",
	"github.com/apache/arrow-go/v18/parquet/file": "formats/parquet",
}

// isWiring reports whether a package puts others together, for the command, its demo or tests, and so may import any.
func isWiring(pkg string) bool {
	isTestSupport := strings.HasSuffix(pkg, "test") && pkg != "lake/laketest"
	return isTestSupport || pkg == "internal/demo" || matches("cmd/...", pkg) || matches("test/...", pkg)
}

func matches(pattern, pkg string) bool {
	folder, withBelow := strings.CutSuffix(pattern, "/...")
	return pkg == folder || withBelow && strings.HasPrefix(pkg, folder+"/")
}

// violation says why a package of this module may not import another package, or returns "".
func violation(pkg, imported string) string {
	if isWiring(pkg) {
		return ""
	}
	for pattern, owner := range onlyFrom {
		if matches(pattern, imported) && !matches(owner+"/...", pkg) {
			return "only " + owner + " may"
		}
	}
	folder := pkg
	for mayImport[folder] == nil {
		if folder == "." {
			return "it has no place in the layout"
		}
		folder = path.Dir(folder)
	}
	own, isOurs := strings.CutPrefix(imported, "lakefeed/")
	allowed := slices.Concat(everywhere, mayImport[folder], []string{folder + "/..."})
	if isOurs && !slices.ContainsFunc(allowed, func(pattern string) bool { return matches(pattern, own) }) {
		return "the layout does not allow that in " + folder
	}
	return ""
}

func TestImportsKeepToTheLayout(t *testing.T) {
	for name, file := range sourceFiles(t, token.NewFileSet()) {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if why := violation(path.Dir(name), imported); why != "" {
				t.Errorf("%s imports %s, but %s", name, imported, why)
			}
		}
	}
}

func TestImportsAgainstTheLayoutAreFound(t *testing.T) {
	for pkg, imported := range map[string]string{
		"formats/text":       "lakefeed/lake",
		"stream":             "lakefeed/connectors/kafka",
		"stream/admin":       "lakefeed/lake/iceberg",
		"lake/commit":        "lakefeed/lake/paimon",
		"lake/hudi":          "lakefeed/stream",
		"batch/steps/files":  "lakefeed/batch/steps/table",
		"connectors/store":   "golang.org/x/oauth2",
		"connectors/unknown": "fmt",
	} {
		if violation(pkg, imported) == "" {
			t.Errorf("%s may import %s", pkg, imported)
		}
	}
}
