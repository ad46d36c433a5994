package configs

// Gives reports whether the file has a key, such as memory, rather than leaving it to its default.
func (c *Config) Gives(path string) bool { return c.lines[path] > 0 }
