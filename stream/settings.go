package stream

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"lakefeed/configs"
	"lakefeed/connectors/schemaregistry"
	"lakefeed/formats/events"
	"lakefeed/formats/events/envelopes"
	"lakefeed/lake"
	"lakefeed/stream/deadletter"
	"lakefeed/stream/internal/lowmark"
	"lakefeed/stream/route"
	"lakefeed/stream/source/kafkasource"
)

// Settings is a pipeline's configuration, checked and ready to run.
type Settings struct {
	configs.Pipeline
	Routes *route.Routes

	configFile string
	kafka      *kafkasource.Settings
	// registry is nil if none is configured.
	registry *schemaregistry.Client
}

// Prepare checks, for each pipeline, what the configuration's own loader cannot.
// The file's name is for the commands that messages suggest.
func Prepare(config *configs.Config, file string) ([]*Settings, error) {
	var all []*Settings
	for i, pipeline := range config.Pipelines {
		s := &Settings{Pipeline: pipeline, configFile: file}
		if err := s.prepare(config, fmt.Sprintf("pipelines[%d]", i)); err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	return all, nil
}

func (s *Settings) prepare(config *configs.Config, path string) (err error) {
	if _, err := lake.NewName(deadletter.Database, s.Name); err != nil {
		return config.Errorf(path+".name", "%v", err)
	}
	s.kafka, err = kafkasource.Prepare(config, path+".kafka", s.Kafka)
	if err != nil {
		return err
	}
	if err := s.prepareRegistry(); err != nil {
		return config.Errorf(path+".schemaRegistry.tls", "%v", err)
	}
	s.Routes, err = route.New(config, path, &s.Pipeline, s.isReserved)
	return err
}

func (s *Settings) prepareRegistry() error {
	section := s.SchemaRegistry
	if section == nil {
		return nil
	}
	tlsConfig, err := section.TLS.Load()
	if err != nil {
		return err
	}
	s.registry = schemaregistry.New(schemaregistry.Config{
		URL: section.URL, Username: section.Username, Password: string(section.Password), TLS: tlsConfig,
	})
	return nil
}

// isReserved reports whether a name is taken by the pipeline's own records.
func (s *Settings) isReserved(name lake.Name) bool {
	return name == deadletter.TableName(s.Name) || name.Database == lowmark.Root
}

// CheckRegistry proves that the schema registry answers, if there is one.
func (s *Settings) CheckRegistry(ctx context.Context) error {
	if s.registry == nil {
		return nil
	}
	return s.registry.Check(ctx)
}

// Layouts returns the layouts that the pipeline's tables can get: the pipeline's own, and then each override's.
func (s *Settings) Layouts() []lake.Layout {
	var layouts []lake.Layout
	for _, rules := range s.Routes.AllRules() {
		layouts = append(layouts, rules.Layout)
	}
	return layouts
}

// Decoding returns the configuration of a decoder. ctx is the context of its requests for schemas.
func (s *Settings) Decoding(ctx context.Context) events.Config {
	schemas := func(id uint32) ([]string, error) {
		schemas, err := s.registry.Schemas(ctx, id)
		if errors.Is(err, schemaregistry.ErrNotFound) {
			err = fmt.Errorf("%w (%w)", envelopes.ErrUnknownSchema, err)
		}
		return schemas, err
	}
	return events.Config{
		Format: s.Format, Schemas: schemas, MaxRecordBytes: int(s.MaxRecordSize), HaltOnMisfit: s.OnError == "",
	}
}

// NewEventReader returns a reader of single events, for one goroutine.
func (s *Settings) NewEventReader(ctx context.Context) envelopes.Reader {
	reader, _ := envelopes.NewReader(s.Format, s.Decoding(ctx).Schemas) // the configuration allows only known formats
	return reader
}

// HasPlainRows reports whether each record is a row, and not a change event.
func (s *Settings) HasPlainRows() bool { return s.Format == "json" || s.Format == "avro" }

func (s *Settings) stopsOnError() bool { return s.OnError == "stop" }

var shellSafe = regexp.MustCompile(`^[\w./-]+$`)

// commandLine returns a command for this pipeline, for a message to suggest.
func (s *Settings) commandLine(name string) string {
	file := s.configFile
	if !shellSafe.MatchString(file) {
		file = "'" + strings.ReplaceAll(file, "'", `'\''`) + "'"
	}
	return fmt.Sprintf("lakefeed %s -c %s --pipeline %s", name, file, s.Name)
}

// Wrap puts the pipeline's name before an error. It returns nil for nil.
func (s *Settings) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("pipeline %s: %w", s.Name, err)
}
