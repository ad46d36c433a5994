package hudi

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

const metadataTableFolder = "metadata/"

// checkOnlyWriter refuses a table that another engine has written to: one whose .hoodie folder has anything that
// lakefeed's commit records do not account for.
func (t *Table) checkOnlyWriter(ctx context.Context) error {
	if !t.head.exists() {
		return t.checkNoTable(ctx)
	}
	ownInstants := map[string]bool{}
	for _, i := range t.head.Timeline {
		ownInstants[t.head.Spec.instantName(i.Time)] = true
	}
	const remedy = "lakefeed must be a Hudi table's only writer, so mirror into a new table"
	for _, name := range t.timelineNames {
		if name == metadataTableFolder {
			return fmt.Errorf(
				"another engine has given it a metadata table, which lakefeed does not keep up to date; %s", remedy)
		}
		if at, action, ok := splitInstantName(name); ok && !ownInstants[name] && !t.head.hasExpired(name) {
			return fmt.Errorf(
				"its timeline has another engine's %s at %s, which lakefeed cannot follow; %s", action, at, remedy)
		}
	}
	return nil
}

// checkNoTable refuses a folder that has a Hudi table but no commit records, and says why.
func (t *Table) checkNoTable(ctx context.Context) error {
	if !slices.Contains(t.timelineNames, propertiesName) {
		return nil
	}
	text, err := t.store.Get(ctx, t.root+timelineFolder+propertiesName)
	if err != nil {
		return err
	}
	properties := parseProperties(string(text))
	if properties[writerProperty] != "" {
		return fmt.Errorf("it holds rows that lakefeed wrote, but no offsets: %s was emptied; "+
			"restore it, or mirror into a new table", t.store.URL(t.root+recordFolder))
	}
	features := unsupportedFeatures(properties, slices.Contains(t.timelineNames, metadataTableFolder))
	return fmt.Errorf("it is a Hudi table with features that lakefeed does not implement: %s; choose another table",
		strings.Join(features, ", "))
}

// unsupportedFeatures names what keeps lakefeed from writing a table that another engine has created.
func unsupportedFeatures(properties map[string]string, hasMetadataFolder bool) []string {
	var features []string
	addUnless := func(key, feature string, supported ...string) {
		if value := properties[key]; value != "" && !slices.Contains(supported, value) {
			features = append(features, feature+" "+value)
		}
	}
	addUnless("hoodie.table.version", "table version", "5", "6")
	addUnless("hoodie.table.base.file.format", "the base file format", "PARQUET")
	addUnless("hoodie.compaction.payload.class", "the payload class", payloadClass)
	addUnless("hoodie.table.precombine.field", "ordering by the precombine field")

	addIf := func(present bool, feature string) {
		if present {
			features = append(features, feature)
		}
	}
	addIf(properties["hoodie.table.metadata.partitions"] != "" || hasMetadataFolder, "a metadata table")
	addIf(properties["hoodie.populate.meta.fields"] == "false", "virtual keys")
	addIf(properties["hoodie.table.cdc.enabled"] == "true", "change data capture")
	addIf(properties["hoodie.bootstrap.base.path"] != "", "bootstrapped files")
	addIf(properties["hoodie.datasource.write.drop.partition.columns"] == "true", "dropped partition columns")
	return append(features, "another writer's index and timeline")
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
