package embeddings

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lakefeed/connectors/embeddings/embeddingstest"
)

type request = embeddingstest.Request

func optionsFor(s *embeddingstest.Server) Options {
	return Options{
		Endpoint: s.URL, Model: embeddingstest.Model, Key: embeddingstest.Key,
		Dimension: 2, BatchSize: 8, Concurrency: 3, FirstWait: time.Microsecond,
	}
}

func embed(ctx context.Context, options Options, texts []string) ([]Result, error) {
	client, err := Connect(ctx, options)
	if err != nil {
		return nil, err
	}
	return client.Embed(ctx, texts)
}

func numbers(count int) (texts []string) {
	for i := range count {
		texts = append(texts, strconv.Itoa(i))
	}
	return texts
}

// expectVectors wants each number's own vector, and a refusal of the poison.
func expectVectors(t *testing.T, s *embeddingstest.Server, texts []string) {
	t.Helper()
	results, err := embed(t.Context(), optionsFor(s), texts)
	if err != nil || len(results) != len(texts) {
		t.Fatalf("got %d results, %v", len(results), err)
	}
	for i, result := range results {
		if texts[i] == embeddingstest.Poison {
			expectError(t, result.Refusal, "400 Bad Request")
		} else if result.Refusal != nil || result.Vector[0] != float32(i) {
			t.Errorf("text %d gave %v", i, result)
		}
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
		t.Errorf("got %v, want %q and no key", err, want)
	}
}

func TestBatchesRunAtOnceAndKeepTheirOrder(t *testing.T) {
	s, together := embeddingstest.Start(t, 2), make(chan struct{})
	var running atomic.Int32
	s.Intercept = func(number int, r request, _ http.ResponseWriter) bool {
		if n := running.Add(1); n > 3 || len(r.Input) > 8 || r.Dimensions != 2 {
			t.Errorf("%d requests at once, one of them %v", n, r)
		}
		defer running.Add(-1)
		if number == 3 {
			close(together)
		} else if number > 0 {
			<-together
		}
		return false
	}
	expectVectors(t, s, numbers(100))
	if got := len(s.Requests()); got != 1+13 {
		t.Errorf("got %d requests", got)
	}
}

func TestBusyServiceIsAskedAgain(t *testing.T) {
	s := embeddingstest.Start(t, 2)
	s.Intercept = func(number int, _ request, w http.ResponseWriter) bool {
		if number == 5 {
			panic(http.ErrAbortHandler)
		}
		status := map[int]int{0: 503, 2: 429, 3: 500, 4: 502}[number]
		return status != 0 && embeddingstest.Fail(w, status, "busy")
	}
	expectVectors(t, s, numbers(30))
}

func TestRetryAfterIsObeyedUntilAnInterrupt(t *testing.T) {
	s := embeddingstest.Start(t, 2)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.Intercept = func(_ int, _ request, w http.ResponseWriter) bool {
		w.Header().Set("Retry-After", "60")
		time.AfterFunc(100*time.Millisecond, cancel)
		return embeddingstest.Fail(w, 429, "busy")
	}
	if _, err := Connect(ctx, optionsFor(s)); !errors.Is(err, context.Canceled) || len(s.Requests()) != 1 {
		t.Errorf("got %v after %d requests", err, len(s.Requests()))
	}
}

func TestOnlyTheRefusedTextsFail(t *testing.T) {
	texts := numbers(30)
	texts[0], texts[13], texts[14] = embeddingstest.Poison, embeddingstest.Poison, embeddingstest.Poison
	expectVectors(t, embeddingstest.Start(t, 2), texts)
}

func TestBatchesShrinkToWhatTheServiceTakes(t *testing.T) {
	s := embeddingstest.Start(t, 2)
	var refused atomic.Int32
	s.Intercept = func(_ int, r request, w http.ResponseWriter) bool {
		return len(r.Input) > 3 && refused.Add(1) > 0 && embeddingstest.Fail(w, 413, "too many")
	}
	expectVectors(t, s, numbers(400))
	if refused.Load() > 9 {
		t.Errorf("%d requests were refused", refused.Load())
	}
}

func TestModelOfOneSize(t *testing.T) {
	s := embeddingstest.Start(t, 2)
	s.Intercept = func(_ int, r request, w http.ResponseWriter) bool {
		return r.Dimensions != 0 && embeddingstest.Fail(w, 400, "this model takes no dimensions")
	}
	expectVectors(t, s, numbers(10))
}

func TestWrongOptionsFailAtOnce(t *testing.T) {
	s := embeddingstest.Start(t, 2)
	for want, change := range map[string]func(*Options){
		"check apiKey":                       func(o *Options) { o.Key = "sk-hunter3" },
		"check modelName":                    func(o *Options) { o.Model = "other" },
		"have 2 numbers, but dimension is 3": func(o *Options) { o.Dimension = 3 },
		"/v2/embeddings: the service":        func(o *Options) { o.Endpoint += "/v2/" },
	} {
		options := optionsFor(s)
		change(&options)
		_, err := Connect(t.Context(), options)
		expectError(t, err, want)
	}
}

func TestFaultsOfTheServiceAreNoTextsFault(t *testing.T) {
	for want, reply := range map[string]struct {
		status int
		body   string
	}{
		"overdue":                  {400, `{"code": "Arrearage", "message": "overdue, sk-hunter2"}`},
		"after 10 attempts":        {500, ""},
		"307 Temporary Redirect":   {307, ""},
		"not a list of embeddings": {200, "<html>"},
		"1 vectors for 2 texts":    {200, `{"data": [{"embedding": [1, 2]}]}`},
		"index 0 is repeated": {200, `{"data": [{"index": 0, "embedding": [1, 2]},
			{"index": 0, "embedding": [1, 2]}]}`},
		"have 1 numbers":            {200, `{"data": [{"embedding": [1, 2]}, {"embedding": [1]}]}`},
		"other than finite numbers": {200, `{"data": [{"embedding": [1, 2]}, {"embedding": [1, null]}]}`},
		"the reply has more than":   {200, strings.Repeat(" ", 2<<20)},
	} {
		s := embeddingstest.Start(t, 2)
		s.Intercept = func(number int, _ request, w http.ResponseWriter) bool {
			if number > 0 {
				w.Header().Set("Location", s.URL+"/elsewhere")
				w.WriteHeader(reply.status)
				_, _ = io.WriteString(w, reply.body)
			}
			return number > 0
		}
		_, err := embed(t.Context(), optionsFor(s), numbers(2))
		expectError(t, err, want)
	}
}

func TestAddresses(t *testing.T) {
	for endpoint, want := range map[string]string{
		Bailian:                    "https://dashscope.aliyuncs.com/compatible-mode/v1/embeddings",
		"host:8000":                "https://host:8000/v1/embeddings",
		"http://host/v1/":          "http://host/v1/embeddings",
		"http://host/a/embeddings": "http://host/a/embeddings",
	} {
		if got, err := resolve(endpoint); err != nil || got != want {
			t.Errorf("%s gave %s, %v", endpoint, got, err)
		}
	}
}
