package hudi

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

const metadataTableFolder = "metadata/"

// checkOurs refuses a table with anything in it that the records do not account for.
func (t *Table) checkOurs(ctx context.Context) error {
	if !t.head.exists() {
		if !slices.Contains(t.listed, propertiesName) {
			return nil
		}
		text, err := t.store.Get(ctx, t.root+timelineFolder+propertiesName)
		if err != nil {
			return err
		}
		return t.refuse(parseProperties(string(text)))
	}
	ours := map[string]bool{}
	for _, i := range t.head.Timeline {
		ours[t.head.Spec.instantName(i.Time)] = true
	}
	const remedy = "lakefeed must be a Hudi table's only writer, so mirror into a new table"
	for _, name := range t.listed {
		if name == metadataTableFolder {
			return fmt.Errorf("another engine has given it a metadata table, which lakefeed does not keep up to date; %s", remedy)
		}
		if at, action, ok := splitInstantName(name); ok && !ours[name] && !t.head.trimmed(name) {
			return fmt.Errorf("its timeline has another engine's %s at %s, which lakefeed cannot follow; %s", action, at, remedy)
		}
	}
	return nil
}

// refuse explains a Hudi table that has no records.
func (t *Table) refuse(properties map[string]string) error {
	if properties[writerProperty] != "" {
		return fmt.Errorf("it holds rows that lakefeed wrote, but no offsets: %s was emptied; restore it, or mirror into a new table", t.store.URL(t.root+recordFolder))
	}
	var features []string
	note := func(has bool, feature string) {
		if has {
			features = append(features, feature)
		}
	}
	unless := func(key, feature string, known ...string) {
		value := properties[key]
		note(value != "" && !slices.Contains(known, value), feature+" "+value)
	}
	unless("hoodie.table.version", "table version", "5", "6")
	unless("hoodie.table.base.file.format", "the base file format", "PARQUET")
	unless("hoodie.compaction.payload.class", "the payload class", payloadClass)
	unless("hoodie.table.precombine.field", "ordering by the precombine field")
	note(properties["hoodie.table.metadata.partitions"] != "" || slices.Contains(t.listed, metadataTableFolder), "a metadata table")
	note(properties["hoodie.populate.meta.fields"] == "false", "virtual keys")
	note(properties["hoodie.table.cdc.enabled"] == "true", "change data capture")
	note(properties["hoodie.bootstrap.base.path"] != "", "bootstrapped files")
	note(properties["hoodie.datasource.write.drop.partition.columns"] == "true", "dropped partition columns")
	note(true, "another writer's index and timeline")
	return fmt.Errorf("it is a Hudi table with features that lakefeed does not implement: %s; choose another table", strings.Join(features, ", "))
}

// parseProperties reads the key=value lines that Java's Properties writes.
func parseProperties(text string) map[string]string {
	properties := map[string]string{}
	unescape := strings.NewReplacer(`\:`, ":", `\=`, "=", `\\`, `\`)
	for line := range strings.Lines(text) {
		if key, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok && !strings.HasPrefix(key, "#") {
			properties[strings.TrimSpace(key)] = unescape.Replace(strings.TrimSpace(value))
		}
	}
	return properties
}
