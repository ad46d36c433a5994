package configs

import (
	"fmt"
	"io"
	"os"
	"strings"
)

const maxSecretBytes = 64 << 10

// Secret is text that prints as a mask. In the file it is a value, or {file: PATH}.
type Secret string

// Format implements fmt.Formatter.
func (Secret) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte("[secret]")) }

// secretFile is the mapping that may stand for a Secret.
type secretFile struct {
	File string `yaml:"file" required:"true"`
}

// Current returns a function that gives the secret at a path such as pipelines[0].kafka.sasl.password. That is loaded,
// unless it came from a file, which each call then reads again.
func (c *Config) Current(path string, loaded Secret) func() (Secret, error) {
	file, rotates := c.secretFiles[path]
	if !rotates {
		return func() (Secret, error) { return loaded, nil }
	}
	return func() (Secret, error) { return readSecret(file) }
}

func readSecret(path string) (Secret, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the secret: %w", err)
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, maxSecretBytes+1))
	// Editors and echo end a file with a line break.
	switch text := strings.TrimRight(string(content), "\r\n"); {
	case err != nil:
		return "", fmt.Errorf("cannot read the secret: %w", err)
	case len(content) > maxSecretBytes:
		return "", fmt.Errorf("%s is over the limit of 64 KiB for a secret", path)
	case text == "":
		return "", fmt.Errorf("%s is empty; write the secret into it", path)
	default:
		return Secret(text), nil
	}
}
