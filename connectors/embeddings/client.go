// Package embeddings turns texts into vectors through OpenAI's embeddings protocol, which Alibaba Cloud's Bailian
// and most model servers speak too.
//
// A refusal is the service's objection to what a request holds, such as a text that is too long. It fails only
// the texts at fault. Any other failure is the service's, and fails the whole call. Start at Connect, then Embed.
//
// No client library is used, because the protocol is one POST, and the work is in checking its replies.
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

	"lakefeed/connectors/auth"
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
	// FirstWait is the wait after the first failed request. Each further failure doubles the wait.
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
	// omitDimension is set for a model that refuses to be told a dimension.
	omitDimension bool
	// connected is set once Connect has succeeded.
	connected bool
}

// Result is a text's vector, or why the service refused that text.
type Result struct {
	Vector  []float32
	Refusal error
}

// Connect embeds one word, which tests the address, the key, the model and the dimension.
func Connect(ctx context.Context, options Options) (*Client, error) {
	address, err := resolve(options.Endpoint)
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = options.Concurrency
	c := &Client{
		options:  options,
		address:  address,
		http:     &http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: auth.NoRedirects},
		requests: semaphore.NewWeighted(int64(options.Concurrency)),
	}
	c.batchSize.Store(int64(options.BatchSize))
	if err := c.negotiateDimension(ctx); err != nil {
		return nil, c.wrap(err)
	}
	c.connected = true
	return c, nil
}

// negotiateDimension sets omitDimension if the model refuses a request that states the dimension.
func (c *Client) negotiateDimension(ctx context.Context) error {
	withDimension := c.probe(ctx)
	if !isRefusal(withDimension) {
		return withDimension
	}
	c.omitDimension = true
	switch without := c.probe(ctx); {
	case without == nil:
		return nil
	case isRefusal(without):
		return withDimension
	default:
		return fmt.Errorf("%w; and asked for no dimension: %w", withDimension, without)
	}
}

// probe embeds probeText, so it fails only if the service or the options are at fault.
func (c *Client) probe(ctx context.Context) error {
	_, err := c.request(ctx, []string{probeText})
	return err
}

// resolve returns the address to which requests are posted.
func resolve(endpoint string) (string, error) {
	u, err := url.Parse(strings.TrimRight(auth.WithScheme(endpoint), "/"))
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

func (c *Client) wrap(err error) error {
	return fmt.Errorf("model %q at %s: %w", c.options.Model, c.address, err)
}

// Embed returns a result for each text, in order. An error means that the service failed, and not one text.
func (c *Client) Embed(parent context.Context, texts []string) ([]Result, error) {
	results := make([]Result, len(texts))
	group, ctx := errgroup.WithContext(parent)
	for next := 0; next < len(texts); {
		// A batch keeps its slot while it waits to try again, so a busy service gets fewer requests.
		if c.requests.Acquire(ctx, 1) != nil {
			break
		}
		from := next
		to := min(from+int(c.batchSize.Load()), len(texts))
		group.Go(func() error {
			defer c.requests.Release(1)
			_, err := c.embedBatch(ctx, texts[from:to], results[from:to])
			return err
		})
		next = to
	}
	if err := group.Wait(); err != nil {
		return nil, c.wrap(err)
	}
	return results, context.Cause(parent)
}

// embedBatch fills results. It halves a refused batch until it has found the texts at fault, and reports whether
// the service accepted the batch whole.
func (c *Client) embedBatch(ctx context.Context, texts []string, results []Result) (accepted bool, err error) {
	vectors, err := c.request(ctx, texts)
	if !isRefusal(err) {
		for i, vector := range vectors {
			results[i].Vector = vector
		}
		return err == nil, err
	}
	if len(texts) == 1 {
		results[0].Refusal = err
		// Bailian answers 400 for an unpaid account too. The probe then fails the call, so that no text is blamed.
		return false, c.probe(ctx)
	}
	half := (len(texts) + 1) / 2
	firstAccepted, err := c.embedBatch(ctx, texts[:half], results[:half])
	if err != nil {
		return false, err
	}
	secondAccepted, err := c.embedBatch(ctx, texts[half:], results[half:])
	if firstAccepted && secondAccepted {
		// No text was at fault, so the batch was too large.
		c.lowerBatchSize(int64(half))
	}
	return false, err
}

func (c *Client) lowerBatchSize(size int64) {
	if current := c.batchSize.Load(); size < current {
		c.batchSize.CompareAndSwap(current, size)
	}
}
