package configs

import (
	"fmt"
	"io"
	"os"
	"strings"

	"lakefeed/connectors/auth"
	"lakefeed/internal/retry"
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

// SecretReader returns a function that gives the secret at a path such as pipelines[0].kafka.sasl.password.
// If the secret came from a file, each call reads the file again. Otherwise each call returns loaded.
func (c *Config) SecretReader(path string, loaded Secret) auth.Secret {
	return newSecretReader(c.secretFiles[path], loaded)
}

// newSecretReader returns a function that reads the file at each call. If file is "", the function returns loaded.
func newSecretReader(file string, loaded Secret) auth.Secret {
	return func() (string, error) {
		if file == "" {
			return string(loaded), nil
		}
		secret, err := readSecret(file)
		// The file was good at start, so it is probably being replaced.
		return string(secret), retry.Transient(err)
	}
}

func readSecret(path string) (Secret, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the secret: %w", err)
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, maxSecretBytes+1))
	if err != nil {
		return "", fmt.Errorf("cannot read the secret: %w", err)
	}
	if len(content) > maxSecretBytes {
		return "", fmt.Errorf("%s is over the limit of 64 KiB for a secret", path)
	}
	// Editors and echo end a file with a line break.
	text := strings.TrimRight(string(content), "\r\n")
	if text == "" {
		return "", fmt.Errorf("%s is empty; write the secret into it", path)
	}
	return Secret(text), nil
}
