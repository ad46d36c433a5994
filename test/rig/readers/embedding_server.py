"""Serves all-MiniLM-L6-v2 over the embeddings protocol on loopback. The arguments are the port and the key."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MODEL = "all-MiniLM-L6-v2"
MAX_TOKENS = 512

onnxruntime.disable_telemetry_events()
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(
    hf_hub_download(REPOSITORY, "onnx/model.onnx"), options, providers=["CPUExecutionProvider"]
)
with open(hf_hub_download(REPOSITORY, "tokenizer.json")) as file:
    tokenizer = Tokenizer.from_str(json.dumps(json.load(file) | {"truncation": None, "padding": None})).compile()


def embed(tokens: list[int]) -> list[float]:
    inputs = {"input_ids": [tokens], "attention_mask": [[1] * len(tokens)], "token_type_ids": [[0] * len(tokens)]}
    mean = session.run(None, inputs)[0][0].mean(axis=0)
    return [float(number) for number in mean / (mean @ mean) ** 0.5]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        texts = [list(tokenizer.encode(text).ids) for text in request["input"]]
        if self.headers["Authorization"] != "Bearer " + sys.argv[2]:
            self.reply(401, {"error": {"message": "wrong key"}})
        elif self.path != "/v1/embeddings" or request["model"] != MODEL:
            self.reply(404, {"error": {"message": "no such model"}})
        elif max(map(len, texts)) > MAX_TOKENS:
            self.reply(400, {"error": {"message": f"a text has more than {MAX_TOKENS} tokens"}})
        else:
            self.reply(200, {"data": [{"index": i, "embedding": embed(text)} for i, text in enumerate(texts)]})

    def reply(self, status: int, body: object) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
