package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"lakefeed/configs"
	"lakefeed/connectors/kafka"
	"lakefeed/connectors/schemaregistry"
	"lakefeed/formats/events"
	"lakefeed/formats/events/envelopes"
	"lakefeed/lake"
)

// Settings is a pipeline's configuration, checked and ready to run.
type Settings struct {
	configs.Pipeline
	configFile   string
	kafkaConfig  kafka.Config
	topicPattern *regexp.Regexp
	registry     *schemaregistry.Client
	routes       *routes
	stopOnError  bool
}

// blame turns a cause into an error that names the line of a key.
type blame func(key string, cause error) error

func (b blame) within(prefix string) blame {
	return func(key string, cause error) error { return b(prefix+key, cause) }
}

// Prepare checks what the configuration's own loader cannot, for each pipeline.
// The file's name is for the commands that messages suggest.
func Prepare(config *configs.Config, file string) ([]*Settings, error) {
	var all []*Settings
	for i, pipeline := range config.Pipelines {
		at := blame(func(key string, cause error) error {
			return config.Errorf(fmt.Sprintf("pipelines[%d].%s", i, key), "%v", cause)
		})
		s := &Settings{Pipeline: pipeline, configFile: file, stopOnError: pipeline.OnError == "stop"}
		if _, err := lake.NewName(deadLetterDatabase, s.Name); err != nil {
			return nil, at("name", err)
		}
		err := cmp.Or(s.prepareKafka(config, fmt.Sprintf("pipelines[%d].kafka", i), at.within("kafka.")), s.prepareRegistry(at.within("schemaRegistry.")))
		if err == nil {
			s.routes, err = newRoutes(&pipeline, at)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	return all, nil
}

func (s *Settings) prepareKafka(config *configs.Config, path string, at blame) (err error) {
	s.Kafka.Topics = slices.Compact(slices.Sorted(slices.Values(s.Kafka.Topics)))
	s.kafkaConfig.Brokers = s.Kafka.Brokers
	if pattern := s.Kafka.TopicPattern; pattern != "" {
		if s.topicPattern, err = regexp.Compile("^(?:" + pattern + ")$"); err != nil {
			return at("topicPattern", err)
		}
	}
	if _, err := s.Kafka.TLS.Load(); err != nil {
		return at("tls", err)
	}
	if s.Kafka.TLS != nil {
		s.kafkaConfig.TLS = s.Kafka.TLS.Load
	}
	s.kafkaConfig.SASL, err = kafkaLogin(config, path+".sasl", s.Kafka.SASL, at.within("sasl."))
	return err
}

func (s *Settings) prepareRegistry(at blame) error {
	wanted := s.SchemaRegistry
	if wanted == nil {
		return nil
	}
	secure, err := wanted.TLS.Load()
	if err != nil {
		return at("tls", err)
	}
	s.registry = schemaregistry.New(schemaregistry.Config{URL: wanted.URL, Username: wanted.Username, Password: string(wanted.Password), TLS: secure})
	return nil
}

// Layouts returns those that the pipeline's tables can get: its own, then each override's.
func (s *Settings) Layouts() (layouts []lake.Layout) {
	for _, rules := range s.routes.allRules() {
		layouts = append(layouts, rules.layout)
	}
	return layouts
}

// decoding sets up a decoder whose requests for schemas ctx governs.
func (s *Settings) decoding(ctx context.Context) events.Config {
	schemas := func(id uint32) ([]string, error) {
		schemas, err := s.registry.Schemas(ctx, id)
		if errors.Is(err, schemaregistry.ErrNotFound) {
			err = fmt.Errorf("%w (%w)", envelopes.ErrUnknownSchema, err)
		}
		return schemas, err
	}
	return events.Config{Format: s.Format, MaxRecordBytes: int(s.MaxRecordSize), HaltOnMisfit: s.OnError == "", Schemas: schemas}
}

var shellSafe = regexp.MustCompile(`^[\w./-]+$`)

// command returns a command line for this pipeline, for a message to suggest.
func (s *Settings) command(name string) string {
	file := s.configFile
	if !shellSafe.MatchString(file) {
		file = "'" + strings.ReplaceAll(file, "'", `'\''`) + "'"
	}
	return fmt.Sprintf("lakefeed %s -c %s --pipeline %s", name, file, s.Name)
}

// tableRules is how one table is decoded and stored.
type tableRules struct {
	options   events.Options
	layout    lake.Layout
	truncates string
}

// with returns the rules under an override, whose empty settings change
// nothing. partitionKey is where the configuration has its partitionBy.
func (r tableRules) with(o configs.Override, at blame, partitionKey string) (*tableRules, error) {
	r.options.Mode = cmp.Or(events.Mode(o.Mode), r.options.Mode)
	r.layout.Deletes = cmp.Or(lake.DeleteMode(o.Deletes), r.layout.Deletes)
	r.truncates = cmp.Or(o.Truncates, r.truncates)
	if o.Key != nil {
		r.options.Key = o.Key
	}
	if o.PartitionBy != nil {
		r.layout.PartitionBy, r.options.Partitions, r.options.Times = nil, nil, nil
	}
	for i, text := range o.PartitionBy {
		field, err := lake.ParsePartitionField(text)
		if err != nil {
			return nil, at(fmt.Sprintf("%s[%d]", partitionKey, i), err)
		}
		r.layout.PartitionBy, r.options.Partitions = append(r.layout.PartitionBy, field), append(r.options.Partitions, field.Column)
		if field.Transform.OfTime() {
			r.options.Times = append(r.options.Times, field.Column)
		}
	}
	if columns := o.Columns; columns != nil {
		if columns.Keep != nil || columns.Drop != nil {
			r.options.Keep, r.options.Drop = columns.Keep, columns.Drop
		}
		if columns.Metadata != nil {
			r.options.Metadata = columns.Metadata
		}
		inherited := r.options.Types
		r.options.Types = map[string]events.Declared{}
		maps.Copy(r.options.Types, inherited)
		for _, column := range slices.Sorted(maps.Keys(columns.Types)) {
			declared, err := events.ParseDeclared(columns.Types[column])
			if err != nil {
				return nil, at("columns.types."+column, err)
			}
			r.options.Types[column] = declared
		}
	}
	if err := r.options.Check(); err != nil {
		return nil, at("columns", err)
	}
	return &r, nil
}
