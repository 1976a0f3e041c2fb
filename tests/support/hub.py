"""A model hub on loopback, and a tiny untrained model in SmolLM3's published form."""

import hashlib
import json
import math
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

VOCABULARY = 128256
TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant: "


def shard(shapes):
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 2 * math.prod(shape)
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    written = json.dumps(header).encode()
    return len(written).to_bytes(8, "little") + written + b"\x00\x3c" * (end // 2)


def tiny_smollm3():
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
    config = sizes | {
        "model_type": "smollm3",
        "vocab_size": VOCABULARY,
        "max_position_embeddings": 8192,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
        "rms_norm_eps": 1e-6,
        "rope_theta": 5e6,
        "bos_token_id": VOCABULARY - 1,
        "eos_token_id": VOCABULARY - 1,
    }
    texts = [*map(chr, range(33, 324)), *(f"t{number}" for number in range(VOCABULARY))]
    tokenizer = {
        "model": {
            "vocab": dict(zip(texts, range(VOCABULARY - 1), strict=False)),
            "merges": [["t", "1"]],
        },
        "added_tokens": [{"id": VOCABULARY - 1, "content": "<|end|>", "special": True}],
    }
    squares = [f"self_attn.{name}" for name in "qkvo"] + ["mlp.gate", "mlp.up", "mlp.down"]
    layer = {f"model.layers.0.{name}_proj.weight": [32, 32] for name in squares}
    for name in ("layers.0.input_layernorm", "layers.0.post_attention_layernorm", "norm"):
        layer[f"model.{name}.weight"] = [32]
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": b"{}",
        "chat_template.jinja": TEMPLATE.encode(),
        "model-00001-of-00002.safetensors": shard({"model.embed_tokens.weight": [VOCABULARY, 32]}),
        "model-00002-of-00002.safetensors": shard(layer),
    }


class Hub(ThreadingHTTPServer):
    """Serves `repositories`, and refuses any other."""

    daemon_threads = True

    def __init__(self, repositories):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories, self.paths, self.downloads = repositories, [], []
        self.listed_sizes, self.on_download = {}, lambda name: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """A test kills the program while it downloads."""


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub, path = self.server, self.path.partition("?")[0]
        hub.paths.append(path)
        owner, model, kind, _, *rest = path.removeprefix("/api/models")[1:].split("/") + [""] * 4
        name = rest[0]
        if (files := hub.repositories.get(f"{owner}/{model}")) is None:
            return self.send_error(403)
        listing = [
            {"type": "file", "path": own, "oid": "0", "size": hub.listed_sizes.get(own, len(data))}
            for own, data in files.items()
        ]
        body = json.dumps(listing).encode() if kind == "tree" else files[name]
        if self.command == "GET" and kind == "resolve":
            hub.downloads.append(name)
            hub.on_download(name)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()
        return self.wfile.write(body) if self.command == "GET" else None

    def do_GET(self):
        self.do_HEAD()

    def log_message(self, *_):
        pass
