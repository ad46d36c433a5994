package route

import (
	"regexp"
	"strings"

	"lakefeed/checkpoint"
)

// pattern matches a whole name in any letter case, with * and ? as wildcards.
type pattern struct {
	regexp *regexp.Regexp
	// namesServer says that it has the form server/table.
	namesServer bool
}

func compile(glob string) pattern {
	quoted := regexp.QuoteMeta(strings.ToValidUTF8(glob, "?"))
	expression := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(quoted)
	return pattern{regexp: regexp.MustCompile("(?is)^" + expression + "$"), namesServer: strings.Contains(glob, "/")}
}

func compileAll(globs []string) []pattern {
	patterns := make([]pattern, len(globs))
	for i, glob := range globs {
		patterns[i] = compile(glob)
	}
	return patterns
}

// sourceNames is the ways in which a configuration may write one source.
type sourceNames struct {
	server string
	names  []string
}

func namesOf(topic string, source checkpoint.Source) sourceNames {
	names := []string{source.Database + "." + source.Table}
	if source.Schema != "" && source.Schema != source.Database {
		inSchema := source.Schema + "." + source.Table
		names = append(names, inSchema, source.Database+"."+inSchema)
	}
	if source.Table == topic {
		names = append(names, topic)
	}
	return sourceNames{server: source.Server, names: names}
}

func (s sourceNames) match(p pattern) bool {
	for _, name := range s.names {
		if p.regexp.MatchString(name) || (p.namesServer && p.regexp.MatchString(s.server+"/"+name)) {
			return true
		}
	}
	return false
}
