package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"lakefeed/configs"
	"lakefeed/internal/daemon"
	"lakefeed/internal/demo"
)

// serveDemo generates changes, mirrors them and serves the console until ctx ends.
func serveDemo(ctx context.Context, stdout, stderr io.Writer, warehouse, format string, listen serverFlags) error {
	token, err := listen.token()
	if err != nil {
		return err
	}
	// A token that the user gave is a secret. Only one that is generated here goes into the printed link.
	login := ""
	if token == "" && listen.jobs {
		token = rand.Text()
		login = "#token=" + token
	}
	shop, err := demo.OpenShop()
	if err != nil {
		return err
	}
	defer shop.Close()
	const extraYAML = "    commit: {interval: 3s}\n    maintenance: {retention: 5m}\n"
	plan, err := planDemo(shop, warehouse, format, extraYAML)
	if err != nil {
		return err
	}
	if listen.jobs {
		files, err := os.MkdirTemp("", "lakefeed-demo-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(files) }() // it is in the temporary folder
		if err := demo.WriteExports(files); err != nil {
			return err
		}
		plan.Datasources = map[string]configs.Datasource{
			"exports": {Type: "local", Root: files},
			"lake":    {Type: "local", Root: warehouse},
		}
	}

	log := newLogger(stderr, zap.WarnLevel)
	d := daemon.New(plan, daemon.Options{Connect: connect, WatchLag: true, Log: log})
	// Listen before clearing: if the port is in use, another demo may be writing the table.
	server, err := listen.start(d, token, log)
	if err != nil {
		return err
	}
	defer server.Close()
	if err := clearDemo(ctx, plan); err != nil {
		return err
	}
	fmt.Fprintf(stderr, "Mirroring a generated change stream into %s until Ctrl-C. The console is at:\n", warehouse)
	fmt.Fprintf(stdout, "%s\n", cmp.Or(server.Link(), server.URL()+"/"+login))

	tasks, running := errgroup.WithContext(ctx)
	tasks.Go(func() error { return d.Run(running) })
	tasks.Go(func() error {
		if err := shop.GenerateForever(running); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	})
	return tasks.Wait()
}
