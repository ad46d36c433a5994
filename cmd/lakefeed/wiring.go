package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"lakefeed/configs"
	"lakefeed/stream"
)

// selection holds the flags that pick pipelines from a configuration file.
type selection struct{ file, pipeline string }

func (s *selection) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&s.file, "config", "c", "", "the configuration `FILE`")
	cmd.Flags().StringVar(&s.pipeline, "pipeline", "", "only the pipeline of this `NAME`")
}

// load checks the whole file, and returns it with the settings of the selected pipelines.
func (s *selection) load() (*configs.Config, []*stream.Settings, error) {
	if s.file == "" {
		return nil, nil, usagef("give the configuration with -c FILE")
	}
	config, err := configs.Load(s.file)
	if err != nil {
		return nil, nil, err
	}
	all, err := stream.Prepare(config, s.file)
	if err != nil {
		return nil, nil, err
	}
	if len(all) == 0 {
		return nil, nil, config.Errorf("pipelines", "the file has no pipelines")
	}
	var names []string
	for i, settings := range all {
		if err := checkLayouts(settings); err != nil {
			return nil, nil, config.Errorf(fmt.Sprintf("pipelines[%d].lake", i), "%v", err)
		}
		names = append(names, settings.Name)
	}
	if s.pipeline == "" {
		return config, all, nil
	}
	if i := slices.Index(names, s.pipeline); i >= 0 {
		return config, all[i : i+1], nil
	}
	return nil, nil, usagef("%s has no pipeline %q; it has %s", s.file, s.pipeline, strings.Join(names, ", "))
}

// connect opens a pipeline's warehouse and connects to its source. The caller closes the pipeline.
func connect(ctx context.Context, settings *stream.Settings, log *zap.Logger) (*stream.Pipeline, error) {
	to, err := openLake(ctx, settings.Lake)
	if err != nil {
		return nil, fmt.Errorf("pipeline %s: %w", settings.Name, err)
	}
	return stream.Connect(ctx, settings, to, log)
}

// eachPipeline connects to the selected pipelines in turn.
func (s *selection) eachPipeline(cmd *cobra.Command, visit func(*stream.Pipeline) error) error {
	_, all, err := s.load()
	if err != nil {
		return err
	}
	for _, settings := range all {
		pipeline, err := connect(cmd.Context(), settings, newLogger(cmd.ErrOrStderr(), zap.WarnLevel))
		if err != nil {
			return err
		}
		err = visit(pipeline)
		pipeline.Close()
		if err != nil {
			return err
		}
	}
	return nil
}
