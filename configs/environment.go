package configs

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
)

var (
	reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)(:-[^}\n]*)?\}`)
	standIn   = regexp.MustCompile(`lakefeedVariable(\d+)_`)
)

// variables expands ${NAME} and ${NAME:-default}. While YAML is parsed, plain
// words stand in for them: braces would break a flow list, and a value must
// stay text whatever characters it has.
type variables [][]string

func (v *variables) hide(text string) string {
	return reference.ReplaceAllStringFunc(text, func(found string) string {
		if found == "$${" {
			return "${"
		}
		*v = append(*v, reference.FindStringSubmatch(found))
		return fmt.Sprintf("lakefeedVariable%d_", len(*v)-1)
	})
}

func (v variables) expand(text string) (expanded string, err error) {
	expanded = standIn.ReplaceAllStringFunc(text, func(found string) string {
		i, _ := strconv.Atoi(standIn.FindStringSubmatch(found)[1])
		if i >= len(v) {
			return found
		}
		name, fallback := v[i][1], v[i][2]
		value, set := os.LookupEnv(name)
		if value == "" && fallback != "" {
			return fallback[len(":-"):]
		}
		if !set {
			err = fmt.Errorf("the environment variable %s is not set; set it, or give a default as in ${%s:-value}", name, name)
		}
		return value
	})
	return expanded, err
}
