// Package embeddingstest is a stand-in for an embeddings service, on loopback.
package embeddingstest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// The server knows one key and one model, and refuses any batch that has the Poison.
const (
	Key    = "sk-hunter2"
	Model  = "text-embedding-v4"
	Poison = "poison"
)

// Request is what a client sent.
type Request struct {
	Model      string
	Input      []string
	Dimensions int
}

// Server lists a reply's vectors in reverse order. A vector starts with the number that its text spells,
// or else with the text's length.
type Server struct {
	URL string
	// Intercept, if set, may answer in the server's place. Requests count from 0.
	Intercept func(number int, r Request, w http.ResponseWriter) (answered bool)

	dimension int
	mutex     sync.Mutex
	requests  []Request
}

// Start serves vectors of one dimension until the test ends.
func Start(t testing.TB, dimension int) *Server {
	s := &Server{dimension: dimension}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/embeddings", s.serve)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Requests returns the requests received so far.
func (s *Server) Requests() []Request {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.requests)
}

// Fail answers with an error in the protocol's shape, and returns true.
func Fail(w http.ResponseWriter, status int, message string) bool {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"error": map[string]string{"message": message}})
	return true
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	var request Request
	err := json.NewDecoder(r.Body).Decode(&request)
	s.mutex.Lock()
	number := len(s.requests)
	s.requests = append(s.requests, request)
	s.mutex.Unlock()
	switch key := r.Header.Get("Authorization"); {
	case key != "Bearer "+Key:
		Fail(w, http.StatusUnauthorized, "wrong key: "+key)
	case request.Model != Model:
		Fail(w, http.StatusNotFound, "no such model for "+key)
	case s.Intercept != nil && s.Intercept(number, request, w):
	case err != nil || slices.Contains(request.Input, Poison) || slices.Contains(request.Input, ""):
		Fail(w, http.StatusBadRequest, "bad input from "+key)
	default:
		var data []string
		for i, text := range slices.Backward(request.Input) {
			first, err := strconv.Atoi(text)
			if err != nil {
				first = len(text)
			}
			rest := strings.Repeat(",0.5", s.dimension-1)
			data = append(data, fmt.Sprintf(`{"index": %d, "embedding": [%d%s]}`, i, first, rest))
		}
		_, _ = fmt.Fprintf(w, `{"object": "list", "data": [%s]}`, strings.Join(data, ","))
	}
}
