package configs

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
)

var (
	// variableSyntax matches ${NAME}, ${NAME:-default}, and $${, which stands for a literal ${.
	variableSyntax    = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)(:-[^}\n]*)?\}`)
	placeholderSyntax = regexp.MustCompile(`lakefeedVariable(\d+)_`)
)

// variable is one reference to an environment variable.
type variable struct {
	name         string
	defaultValue string
	hasDefault   bool
}

// variables expands the references in a file, in two steps. Before the YAML is parsed, each reference is replaced by
// a plain word, its placeholder. Afterwards, each placeholder is replaced by the variable's value. That way the braces
// cannot break a flow list, and a value stays text whatever characters it has.
type variables []variable

// insertPlaceholders replaces each reference by a placeholder with its position in v.
func (v *variables) insertPlaceholders(text string) string {
	return variableSyntax.ReplaceAllStringFunc(text, func(found string) string {
		if found == "$${" {
			return "${"
		}
		parts := variableSyntax.FindStringSubmatch(found)
		reference := variable{name: parts[1]}
		reference.defaultValue, reference.hasDefault = strings.CutPrefix(parts[2], ":-")
		*v = append(*v, reference)
		return fmt.Sprintf("lakefeedVariable%d_", len(*v)-1)
	})
}

// expand replaces the placeholders in a key or a scalar by the variables' values.
func (v variables) expand(text string) (expanded string, err error) {
	expanded = placeholderSyntax.ReplaceAllStringFunc(text, func(found string) string {
		i, _ := strconv.Atoi(placeholderSyntax.FindStringSubmatch(found)[1])
		if i >= len(v) {
			return found // the user's own text
		}
		name := v[i].name
		value, isSet := os.LookupEnv(name)
		if value == "" && v[i].hasDefault {
			return v[i].defaultValue
		}
		if !isSet {
			err = fmt.Errorf("the environment variable %s is not set; set it, or give a default as in ${%s:-value}",
				name, name)
		}
		return value
	})
	return expanded, err
}
