// Package embeddings turns texts into vectors through the embeddings protocol
// of OpenAI, which Bailian and most model servers speak too. Start at Connect.
package embeddings

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

const (
	// Bailian is the base address of Alibaba Cloud Model Studio in mainland China.
	Bailian = "https://dashscope.aliyuncs.com/compatible-mode/v1"
	// MaxBatch is the most texts that the protocol allows in a request.
	MaxBatch = 2048
	// probeText is what any working model accepts.
	probeText      = "lakefeed"
	requestTimeout = 2 * time.Minute
)

// BailianBatch returns the most texts that a model of Bailian takes in a request.
func BailianBatch(model string) int {
	switch model {
	case "text-embedding-v1", "text-embedding-v2":
		return 25
	case "text-embedding-v3", "text-embedding-v4":
		return 10
	}
	return MaxBatch
}

// Options say which model to ask, and how.
type Options struct {
	// Endpoint is a base address, or the whole one if it ends in /embeddings.
	Endpoint, Model string
	// Key may be empty.
	Key                               string
	Dimension, BatchSize, Concurrency int
	// FirstWait follows the first failed request. Each further one doubles it.
	FirstWait time.Duration
}

// Client may be used by many goroutines, which share its limit on requests.
type Client struct {
	options  Options
	address  string
	http     *http.Client
	requests *semaphore.Weighted
	// batchSize falls when the service refuses a batch but takes its halves.
	batchSize atomic.Int64
	// fixedSize is set for a model that refuses to be told a dimension.
	fixedSize bool
	connected bool
}

// Result is a text's vector, or why the service refused that text.
type Result struct {
	Vector  []float32
	Refusal error
}

// Connect embeds one word, which proves the address, the key, the model and the dimension.
func Connect(ctx context.Context, options Options) (*Client, error) {
	address, err := resolve(options.Endpoint)
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = options.Concurrency
	c := &Client{options: options, address: address, requests: semaphore.NewWeighted(int64(options.Concurrency)), http: &http.Client{
		Transport: transport, Timeout: requestTimeout,
		// The key and the texts go to the given address alone.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	c.batchSize.Store(int64(options.BatchSize))
	if _, err = c.request(ctx, []string{probeText}); isRefusal(err) {
		c.fixedSize = true
		if _, again := c.request(ctx, []string{probeText}); again == nil {
			err = nil
		} else if !isRefusal(again) {
			err = fmt.Errorf("%w; and asked for no dimension: %w", err, again)
		}
	}
	if err != nil {
		return nil, c.blame(err)
	}
	c.connected = true
	return c, nil
}

func resolve(endpoint string) (string, error) {
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	u, err := url.Parse(strings.TrimRight(endpoint, "/"))
	switch {
	case err != nil:
		return "", errors.New("the endpoint is not an address")
	case u.Path == "":
		u.Path = "/v1/embeddings"
	case !strings.HasSuffix(u.Path, "/embeddings"):
		u = u.JoinPath("embeddings")
	}
	return u.String(), nil
}

func (c *Client) blame(err error) error {
	return fmt.Errorf("model %q at %s: %w", c.options.Model, c.address, err)
}

// Embed returns a result for each text, in order. Its error is no single text's fault.
func (c *Client) Embed(parent context.Context, texts []string) ([]Result, error) {
	results := make([]Result, len(texts))
	group, ctx := errgroup.WithContext(parent)
	// A batch keeps its place while it waits to try again, so a busy service gets fewer requests.
	for start := 0; start < len(texts) && c.requests.Acquire(ctx, 1) == nil; {
		from, to := start, min(start+int(c.batchSize.Load()), len(texts))
		group.Go(func() error {
			defer c.requests.Release(1)
			_, err := c.fill(ctx, texts[from:to], results[from:to])
			return err
		})
		start = to
	}
	if err := group.Wait(); err != nil {
		return nil, c.blame(err)
	}
	return results, context.Cause(parent)
}

// fill halves a refused batch until it has found the texts at fault. It reports whether the batch was taken whole.
func (c *Client) fill(ctx context.Context, texts []string, results []Result) (whole bool, err error) {
	vectors, err := c.request(ctx, texts)
	if !isRefusal(err) {
		for i, vector := range vectors {
			results[i].Vector = vector
		}
		return true, err
	}
	if len(texts) == 1 {
		// Bailian answers 400 for an unpaid account too, which must not make every row dirty.
		results[0].Refusal = err
		_, err = c.request(ctx, []string{probeText})
		return false, err
	}
	half := (len(texts) + 1) / 2
	first, err := c.fill(ctx, texts[:half], results[:half])
	if err != nil {
		return false, err
	}
	second, err := c.fill(ctx, texts[half:], results[half:])
	if size := c.batchSize.Load(); first && second && int64(half) < size {
		c.batchSize.CompareAndSwap(size, int64(half))
	}
	return false, err
}
