//go:build linux

package rig

import (
	"encoding/json"

	"os/exec"
	"path/filepath"
	"strconv"
)

// What the embedding server takes and gives.
const (
	EmbeddingModel     = "all-MiniLM-L6-v2"
	EmbeddingKey       = "sk-local-key"
	EmbeddingDimension = 384
)

// Milvus is Milvus Lite, with pymilvus to look into it.
type Milvus struct {
	Endpoint string
	server   *Process
	client   clientProgram
}

// StartMilvus keeps its files in dir.
func StartMilvus(dir string) (*Milvus, error) {
	port := FreePort()
	server, err := startVectorTool(dir, port, "milvus-lite", "server", "--data-dir", filepath.Join(dir, "milvus"),
		"--host", "127.0.0.1", "--port", strconv.Itoa(port))
	endpoint := "http://" + Loopback(port)
	return &Milvus{Endpoint: endpoint, server: server, client: clientProgram{
		dir: dir, script: "pymilvus_call", tool: "vectors", settings: map[string]string{"uri": endpoint},
	}}, err
}

// Call runs a method of MilvusClient. The one row has the outcome as JSON in its column "result".
func (m *Milvus) Call(method string, arguments map[string]any) Batches {
	encoded, _ := json.Marshal(arguments) // pymilvus reports arguments that are missing
	return m.client.batches(map[string]string{"method": method, "arguments": string(encoded)})
}

// Stop ends the server and the client.
func (m *Milvus) Stop() {
	m.client.stop()
	m.server.Kill()
}

// StartEmbeddingServer serves a real model, which its first start downloads from Hugging Face.
func StartEmbeddingServer(dir string) (server *Process, endpoint string, err error) {
	port := FreePort()
	script := filepath.Join(repositoryRoot(), "test", "rig", "readers", "embedding_server.py")
	server, err = startVectorTool(dir, port, "python", script, strconv.Itoa(port), EmbeddingKey)
	return server, "http://" + Loopback(port) + "/v1", err
}

func startVectorTool(dir string, port int, program string, args ...string) (*Process, error) {
	tool, err := Tool("vectors")
	if err != nil {
		return nil, err
	}
	command := exec.Command(filepath.Join(tool, "bin", program), args...)
	command.Dir = dir
	command.Env = []string{"HF_HUB_DISABLE_TELEMETRY=1", "ORT_DISABLE_TELEMETRY=1"}
	process, err := Start(dir, program, command)
	if err != nil {
		return nil, err
	}
	return process, awaitListening(process, Loopback(port))
}
