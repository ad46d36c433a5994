// Package console is the daemon's HTTP server: health routes, metrics, and a web console with a job editor.
//
// Start at Listen and Server.routes. The page under web/ is static, and calls the JSON routes under /api.
// access.go decides who may call them. The editor sends a form, not a script: form.go writes the script,
// confine.go keeps the job inside the configured datasources, and jobs.go runs it.
package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"

	"lakefeed/batch"
	"lakefeed/internal/daemon"
)

//go:embed web
var embedded embed.FS

const (
	// requestTimeout bounds the work behind one request, such as listing a bucket.
	requestTimeout = 30 * time.Second
	// maxStoreRequests is how many requests may read from stores at once. They take the pipelines' memory.
	maxStoreRequests = 2
)

// Options say where a server listens and what it allows.
type Options struct {
	// Address is host:port. Without a host, it is on loopback.
	Address string
	// Token is needed for everything but the health routes and the console's own files. If it is empty, the server
	// generates a token, and leaves /metrics open too, since no scraper could know the generated token.
	Token string
	// Hosts are names, beside localhost and the address's own, by which the server may be reached.
	Hosts []string
	// Jobs switches the job editor on. The server fills in its datasources.
	Jobs *batch.Options

	Report func() daemon.Report
	Log    *zap.Logger
}

// Server is a running console.
type Server struct {
	options Options
	// token is the given one, or one made at the start.
	token   string
	address *net.TCPAddr
	http    *http.Server
	history history
	jobs    jobs
	// storeSlots is a semaphore for the requests that read from stores.
	storeSlots chan struct{}

	// ctx is cancelled by Close, which ends the tasks and any job.
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

// Listen starts serving. A mistake in the options is a *SetupError.
func Listen(options Options) (*Server, error) {
	address, err := options.resolve()
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("the console: %w", err)
	}
	s := &Server{
		options:    options,
		token:      cmp.Or(options.Token, rand.Text()),
		address:    listener.Addr().(*net.TCPAddr),
		storeSlots: make(chan struct{}, maxStoreRequests),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.http = &http.Server{
		Handler: s.routes(), ErrorLog: zap.NewStdLog(options.Log), MaxHeaderBytes: 32 << 10,
		ReadTimeout: 10 * time.Second, WriteTimeout: 2 * requestTimeout, IdleTimeout: 2 * time.Minute,
	}
	s.tasks.Go(func() { s.history.record(s.ctx, options.Report) })
	s.tasks.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			options.Log.Error("the console has stopped", zap.Error(err))
		}
	})
	return s, nil
}

// URL returns the console's address.
func (s *Server) URL() string { return "http://" + s.address.String() }

// Link returns an address that signs a browser in. It is empty if the token was given, which must not be printed.
func (s *Server) Link() string {
	if s.options.Token != "" {
		return ""
	}
	return s.URL() + "/#token=" + s.token
}

// Close stops serving, and waits for a running job to undo its work.
func (s *Server) Close() {
	_ = s.http.Close() // it only reports on the listener
	s.cancel()
	s.jobs.close()
	s.tasks.Wait()
}

func (s *Server) routes() http.Handler {
	files, _ := fs.Sub(embedded, "web")
	site := http.NewServeMux()
	site.Handle("GET /", http.FileServerFS(files))
	metrics := s.metrics()
	if s.options.Token != "" {
		metrics = s.requireToken(metrics)
	}
	site.Handle("GET /metrics", metrics)
	for pattern, handler := range map[string]http.Handler{
		"GET /api/status":                            api(s.status),
		"GET /api/pipelines/{pipeline}":              api(s.pipeline),
		"GET /api/pipelines/{pipeline}/table":        s.readsStore(s.table),
		"GET /api/pipelines/{pipeline}/dead-letters": s.readsStore(s.deadLetters),
		"GET /api/datasources":                       s.requireJobs(api(s.datasources)),
		"GET /api/objects":                           s.requireJobs(s.readsStore(s.objects)),
		"POST /api/sample":                           s.requireJobs(s.readsStore(s.sample)),
		"POST /api/preview":                          s.requireJobs(s.readsStore(s.preview)),
		"POST /api/script":                           s.requireJobs(api(s.script)),
		"GET /api/jobs":                              s.requireJobs(api(s.listJobs)),
		"POST /api/jobs":                             s.requireJobs(api(s.startJob)),
		"POST /api/jobs/{job}/cancel":                s.requireJobs(api(s.cancelJob)),
		"GET /api/jobs/{job}/rejects":                s.requireJobs(api(s.jobRejects)),
	} {
		site.Handle(pattern, s.requireToken(handler))
	}

	// Health probes use any host name and have no token, so these two routes reveal only their status.
	root := http.NewServeMux()
	root.Handle("/", s.requireSameOrigin(site))
	root.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		s.options.Report() // blocks if a pipeline's status is deadlocked
		fmt.Fprintln(w, "ok")
	})
	root.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if s.options.Report().Ready() {
			fmt.Fprintln(w, "ok")
		} else {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
		}
	})
	return withSecurityHeaders(root)
}

// statusError is an error with its HTTP status.
type statusError struct {
	status int
	error
}

func statusErrorf(status int, format string, args ...any) error {
	return statusError{status, fmt.Errorf(format, args...)}
}

// api is a route that answers in JSON.
type api func(*http.Request) (any, error)

func (a api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	value, err := a(r)
	reply(w, value, err)
}

func reply(w http.ResponseWriter, value any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		refused := statusError{status: http.StatusUnprocessableEntity}
		errors.As(err, &refused)
		w.WriteHeader(refused.status)
		value = map[string]string{"error": err.Error()}
	}
	_ = json.NewEncoder(w).Encode(value) // it fails only if the client has gone
}

// readsStore wraps a route that reads from a store, to bound how many run at once and for how long.
func (s *Server) readsStore(route api) api {
	return func(r *http.Request) (any, error) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		select {
		case s.storeSlots <- struct{}{}:
			defer func() { <-s.storeSlots }()
		case <-ctx.Done():
			return nil, statusErrorf(http.StatusServiceUnavailable,
				"the console is busy with other requests; try again")
		}
		value, err := route(r.WithContext(ctx))
		if err != nil && ctx.Err() != nil {
			err = statusErrorf(http.StatusGatewayTimeout,
				"the store gave no full answer within %v: %w", requestTimeout, err)
		}
		return value, err
	}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
