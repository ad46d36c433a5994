package embeddings

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	// maxAttempts outlasts a limit that is counted by the minute.
	maxAttempts = 10
	// connectAttempts are for an address that has never answered.
	connectAttempts = 3
	maxWait         = 30 * time.Second
	maxRetryAfter   = 2 * time.Minute
	// A reply may have numberBytes for each number, and replyBytes more.
	numberBytes, replyBytes = 64, 1 << 20
)

// statusError is a reply other than 200.
type statusError struct {
	status     int
	message    string
	retryAfter time.Duration
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("the service answered %d %s", e.status, http.StatusText(e.status))
	switch e.status {
	case http.StatusUnauthorized:
		return text + ": check apiKey" // the message may quote a part of the key
	case http.StatusNotFound:
		return fmt.Sprintf("%s: %.300q; check modelName and endpoint", text, e.message)
	}
	return fmt.Sprintf("%s: %.300q", text, e.message)
}

// isRefusal reports whether the service objects to what the request holds.
func isRefusal(err error) bool {
	e, ok := errors.AsType[*statusError](err)
	return ok && (e.status == http.StatusBadRequest || e.status == http.StatusRequestEntityTooLarge || e.status == http.StatusUnprocessableEntity)
}

// request embeds one batch, and tries again while the service is busy or out of reach.
func (c *Client) request(ctx context.Context, texts []string) ([][]float32, error) {
	fields := map[string]any{"model": c.options.Model, "input": texts, "encoding_format": "float"}
	if !c.fixedSize {
		fields["dimensions"] = c.options.Dimension
	}
	body, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	limit := int64(len(texts))*int64(c.options.Dimension)*numberBytes + replyBytes
	for attempt := 1; ; attempt++ {
		reply, err := c.post(ctx, body, limit)
		if err == nil {
			return c.decode(reply, len(texts), limit)
		}
		wait, attempts := min(c.options.FirstWait<<(attempt-1), maxWait), maxAttempts
		wait += rand.N(wait/4 + 1)
		if e, answered := errors.AsType[*statusError](err); answered {
			if e.status != http.StatusTooManyRequests && e.status != http.StatusRequestTimeout && e.status < 500 {
				return nil, err
			}
			wait = max(wait, min(e.retryAfter, maxRetryAfter))
		} else if !c.connected {
			attempts = connectAttempts
		}
		if attempt >= attempts {
			return nil, fmt.Errorf("after %d attempts: %w", attempt, err)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (c *Client) post(ctx context.Context, body []byte, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.options.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.options.Key)
	}
	response, err := c.http.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, failed.Err // the caller names the address
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(io.LimitReader(response.Body, limit))
	if response.StatusCode == http.StatusOK {
		return reply, err
	}
	return nil, &statusError{response.StatusCode, c.message(reply), retryAfter(response.Header.Get("Retry-After"))}
}

func retryAfter(header string) time.Duration {
	if at, err := http.ParseTime(header); err == nil {
		return time.Until(at)
	}
	seconds, _ := strconv.ParseUint(header, 10, 16)
	return time.Duration(seconds) * time.Second
}

// message returns what a reply says is wrong, without the key.
func (c *Client) message(reply []byte) string {
	var parsed struct{ Error struct{ Message string } }
	_ = json.Unmarshal(reply, &parsed) // any other shape is shown as it is
	text := cmp.Or(parsed.Error.Message, string(bytes.TrimSpace(reply)))
	if c.options.Key == "" {
		return text
	}
	quoted, _ := json.Marshal(c.options.Key)
	spelt := string(quoted[1 : len(quoted)-1])
	return strings.NewReplacer(c.options.Key, "[secret]", spelt, "[secret]", strings.ReplaceAll(spelt, "/", `\/`), "[secret]").Replace(text)
}

// number refuses null, which some servers write for NaN and a float32 would take as 0.
type number float32

func (n *number) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseFloat(string(text), 32)
	if *n = number(value); err != nil {
		return errors.New("a vector holds something other than finite numbers")
	}
	return nil
}

// decode puts the vectors in the order of the texts, which a reply need not keep.
func (c *Client) decode(reply []byte, texts int, limit int64) ([][]float32, error) {
	if int64(len(reply)) >= limit {
		return nil, fmt.Errorf("the reply has more than %d bytes, too many for %d vectors of dimension %d", limit, texts, c.options.Dimension)
	}
	var parsed struct {
		Data []struct {
			Index     *int
			Embedding []number
		}
	}
	if err := json.Unmarshal(reply, &parsed); err != nil {
		return nil, fmt.Errorf("the reply is not a list of embeddings (%w): %.100q", err, c.message(reply))
	}
	if len(parsed.Data) != texts {
		return nil, fmt.Errorf("the reply has %d vectors for %d texts: %.100q", len(parsed.Data), texts, c.message(reply))
	}
	vectors := make([][]float32, texts)
	for at, item := range parsed.Data {
		if item.Index != nil {
			at = *item.Index
		}
		if at < 0 || at >= texts || vectors[at] != nil {
			return nil, fmt.Errorf("the reply's index %d is repeated or out of range", at)
		}
		if len(item.Embedding) != c.options.Dimension {
			return nil, fmt.Errorf("its vectors have %d numbers, but dimension is %d", len(item.Embedding), c.options.Dimension)
		}
		vectors[at] = make([]float32, len(item.Embedding))
		for i, n := range item.Embedding {
			vectors[at][i] = float32(n)
		}
	}
	return vectors, nil
}
