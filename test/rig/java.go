//go:build linux

package rig

import (
	"os"
	"os/exec"
	"path/filepath"
)

const log4jToConsole = `rootLogger.level=WARN
rootLogger.appenderRef.console.ref=console
appender.console.type=Console
appender.console.name=console
appender.console.layout.type=PatternLayout
appender.console.layout.pattern=%d %p %c{1} %m%n
`

// StartJava runs java with the jars of an installed tool, logging warnings and errors.
func StartJava(dir, tool string, args ...string) (*Process, error) {
	jars, err := Tool(tool)
	if err != nil {
		return nil, err
	}
	logging := filepath.Join(dir, "log4j2.properties")
	if err := os.WriteFile(logging, []byte(log4jToConsole), 0o600); err != nil {
		return nil, err
	}
	common := []string{
		"-cp", jars + "/*", "-Dlog4j2.configurationFile=" + logging, "-Djava.io.tmpdir=" + dir, "-XX:-UsePerfData",
	}
	return Start(dir, tool, exec.Command("java", append(common, args...)...))
}
