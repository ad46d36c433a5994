// Package script reads job scripts in the DataWorks and the DataX shape.
//
// The package knows no type of step: each step reads its own parameters from a Value. A Value returns no errors.
// Instead it records a fault, which is a mistake with its line and column. A parameter is known once a step has asked
// for it. Finish reports the unknown parameters together with every fault.
//
// Start at Parse, and then read Value. document.go replaces ${references} before the JSON is parsed.
package script

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"
)

// Script is a job's steps and settings.
type Script struct {
	Reader, Writer Step
	Transformers   []Step
	Setting        Value
	doc            *document
}

// Step is a reader, a writer or a transformer.
type Step struct {
	// Type is in lower case, without the "reader" or "writer" that DataX adds.
	Type string
	// TypeValue is where the script gives the type. Faults of the whole step are recorded there.
	TypeValue Value
	Parameter Value
}

// Parse reads a script. file is the script's name in messages. The error is an *Error.
func Parse(file string, source []byte, resolve Resolver) (*Script, error) {
	doc := &document{
		file: file, source: bytes.TrimPrefix(source, []byte("\ufeff")),
		asked: map[*hujson.Value][]string{},
	}
	if at := firstInvalidUTF8(doc.source); at >= 0 {
		doc.fail(at, "the script is not UTF-8: save it in that encoding", false)
		return nil, doc.err()
	}
	text := doc.substitute(resolve)
	if text == nil {
		return nil, doc.err()
	}
	tree, err := hujson.Parse(text)
	if err != nil {
		doc.failSyntax(text, err)
		return nil, doc.err()
	}

	s := &Script{doc: doc}
	root := Value{doc, "the script", &tree, tree.StartOffset}
	switch steps, job := root.Get("steps"), root.Get("job"); {
	case steps.Given() == job.Given():
		root.Fail(`expected either "steps", as in DataWorks, or "job", as in DataX, with a reader and a writer`)
	case steps.Given():
		s.readDataWorks(root, steps)
	default:
		root.MarkUnused("core", "entry")
		s.readDataX(job)
	}
	if s.Reader.Type == "" || s.Writer.Type == "" {
		return nil, doc.err()
	}
	return s, nil
}

// firstInvalidUTF8 returns an offset, or -1 if all of the text is valid.
func firstInvalidUTF8(text []byte) int {
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRune(text[at:])
		if r == utf8.RuneError && size == 1 {
			return at
		}
		at += size
	}
	return -1
}

func (s *Script) readDataWorks(root, steps Value) {
	root.Get("type").Choice("job", "job")
	root.Get("version").Text() // any version will do
	root.MarkUnused("extend")
	s.Setting = root.Get("setting")
	items := steps.Items()
	if len(items) < 2 {
		steps.Fail("a job needs a reader and a writer")
		return
	}
	positions := map[string]int{}
	for i, item := range items {
		step := newStep(item.Get("stepType"), item.Get("parameter"))
		item.MarkUnused("copies", "gui")
		positions[item.Get("name").Text()] = i
		want := ""
		switch i {
		case 0:
			s.Reader = step
			want = "reader"
		case len(items) - 1:
			s.Writer = step
			want = "writer"
		default:
			s.Transformers = append(s.Transformers, step)
		}
		category := item.Get("category")
		got := strings.ToLower(category.Text())
		if got != "" && got != want && (want != "" || got == "reader" || got == "writer") {
			category.Fail("a job has one reader, which comes first, and one writer, which comes last")
		}
	}
	// Steps run in the order of the list, so the hops can only agree with it.
	for _, hop := range root.Get("order").Get("hops").Items() {
		from, hasFrom := positions[hop.Get("from").Text()]
		if to, ok := positions[hop.Get("to").Text()]; ok && hasFrom && to < from {
			hop.Fail("this hop runs against the order of the steps")
		}
	}
}

func (s *Script) readDataX(job Value) {
	s.Setting = job.Get("setting")
	content := job.Get("content")
	items := content.Items()
	if len(items) != 1 {
		content.Fail("expected one entry, with a reader and a writer")
		return
	}
	step := func(v Value, suffix string) Step {
		step := newStep(v.Get("name"), v.Get("parameter"))
		if step.Type != suffix {
			step.Type = strings.TrimSuffix(step.Type, suffix)
		}
		return step
	}
	s.Reader = step(items[0].Get("reader").Required("the reader step"), "reader")
	s.Writer = step(items[0].Get("writer").Required("the writer step"), "writer")
	for _, transformer := range items[0].Get("transformer").Items() {
		s.Transformers = append(s.Transformers, step(transformer, ""))
	}
}

func newStep(kind, parameter Value) Step {
	name := strings.ToLower(strings.TrimSpace(kind.Text()))
	if name == "" {
		kind.Fail("missing; give the type of the step")
	}
	return Step{Type: name, TypeValue: kind, Parameter: parameter}
}

// Finish returns every fault, unknown parameters included, as an *Error.
func (s *Script) Finish() error {
	for _, object := range s.doc.objects {
		object.failUnknown()
	}
	return s.doc.err()
}

// Unused returns the names of the parameters that are set but have no effect.
func (s *Script) Unused() []string { return s.doc.unused }

// Known returns every name that was asked for, sorted.
func (s *Script) Known() []string {
	names := slices.Concat(slices.Collect(maps.Values(s.doc.asked))...)
	slices.Sort(names)
	return slices.Compact(names)
}
