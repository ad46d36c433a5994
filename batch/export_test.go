package batch

const PreviewRows = maxPreviewRows

// KnownParameters returns the names of all parameters that loading a script asks for, even if it has faults.
func KnownParameters(text string, options Options) []string {
	_, parsed, _ := load("job.json", []byte(text), options)
	return parsed.Known()
}
