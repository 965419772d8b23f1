"""OpenAI's Batch and Anthropic's Message Batches on loopback, beside their live endpoints."""

import json
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email import message_from_bytes
from urllib.parse import parse_qsl, urlsplit

from servers import DROP, Handler, Raw, Server, anthropic_reply, grade, openai_reply

# In place of a reply: what becomes of a request in a batch.
EXPIRED, CANCELLED, ABSENT = "expired", "canceled", "absent"
_START = 1_800_000_000


@dataclass
class Batch:
    number: int
    # By custom_id.
    bodies: dict
    # What OpenAI was given to create it. Empty for Anthropic.
    settings: dict = field(default_factory=dict)
    polls: int = 0
    results: dict | None = None
    error: dict | None = None

    @property
    def id(self):
        return f"batch_{self.number}"


class BatchHandler(Handler):
    def do_POST(self):  # noqa: N802
        if self.path.endswith(("/files", "/batches")):
            return self.do_GET()
        return super().do_POST()

    def do_GET(self):  # noqa: N802
        server, url = self.server, urlsplit(self.path)
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        parts = url.path.removeprefix("/v1/").removeprefix("messages/").split("/")
        step = {
            ("POST", "files", 1): "upload",
            ("POST", "batches", 1): "create",
            ("GET", "batches", 1): "list",
            ("GET", "batches", 2): "poll",
        }.get((self.command, parts[0], len(parts)), "results")
        if (answer := server.before(step)) is None:
            with server.lock:
                server.steps.append((step, dict(self.headers)))
                answer = server.answer(step, parts, dict(parse_qsl(url.query)), self, content)
            answer = server.after(step, answer) or answer
        if answer is DROP:
            self.close_connection = True
            return
        raw = answer if isinstance(answer, Raw) else Raw(200, answer)
        payload = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        headers = {"Content-Length": len(payload), "Content-Type": "application/json"}
        self.send_response(raw.status)
        for name, value in (headers | raw.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload)
        self.close_connection = "Content-Length" in raw.headers


class BatchServer(Server):
    """A batch ends at its second poll. Its results come in reverse order."""

    def __init__(self, provider="openai"):
        super().__init__()
        self.RequestHandlerClass, self.lock = BatchHandler, threading.RLock()
        self.provider, self.is_openai = provider, provider == "openai"
        self.base_url = self.url + "/v1" * self.is_openai
        reply = openai_reply if self.is_openai else anthropic_reply
        replies = {word: reply(word) for word in ("Yes", "No")}
        self.respond = lambda body: replies[grade(body)]
        self.batches, self.files, self.steps = [], [], []
        self.results_host = self.url
        # The result of a request in a batch.
        self.result = lambda body, batch: self.respond(body)
        # OpenAI's error for a whole batch.
        self.validate = lambda batch: None
        # Either can give an answer in place of the usual one, before or after a step takes effect.
        self.before, self.after = lambda step: None, lambda step, answer: None

    @property
    def batched(self):
        return [body for batch in self.batches for body in batch.bodies.values()]

    @property
    def sizes(self):
        return [len(batch.bodies) for batch in self.batches]

    def add(self, bodies, settings=None):
        self.batches.append(Batch(len(self.batches), bodies, settings or {}))
        return self.batches[-1]

    def answer(self, step, parts, query, handler, content):
        if step == "upload":
            return self._upload(handler.headers["Content-Type"], content)
        if step == "create":
            return self._describe(self._create(json.loads(content)))
        if step == "list":
            return self._list(query)
        name, _, kind = parts[1].partition("-")
        if (batch := next((each for each in self.batches if each.id == name), None)) is None:
            return Raw(404, {"error": {"type": "not_found_error", "message": "No such batch."}})
        if step == "results":
            return "".join(json.dumps(line) + "\n" for line in self._lines(batch, kind))
        batch.polls += 1
        if batch.polls > 1 and batch.results is None:
            batch.error = self.validate(batch)
            bodies = [] if batch.error else reversed(batch.bodies.items())
            batch.results = {key: self.result(body, batch) for key, body in bodies}
        return self._describe(batch)

    def _upload(self, content_type, content):
        form = message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + content)
        given = {
            part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
            for part in form.get_payload()
        }
        assert given["purpose"] == b"batch"
        self.files.append([json.loads(line) for line in given["file"].splitlines()])
        about = {"object": "file", "purpose": "batch", "status": "processed", "filename": "f.jsonl"}
        return {"id": f"file-{len(self.files) - 1}", "bytes": 1, "created_at": _START, **about}

    def _create(self, given):
        if self.is_openai:
            lines = self.files[int(given["input_file_id"].removeprefix("file-"))]
            assert {(line["method"], line["url"]) for line in lines} == {
                ("POST", given["endpoint"])
            }
        else:
            lines = given["requests"]
        bodies = {line["custom_id"]: line["body" if self.is_openai else "params"] for line in lines}
        assert len(bodies) == len(lines) and max(map(len, bodies)) <= 64
        return self.add(bodies, given if self.is_openai else None)

    def _list(self, query):
        cursor = query.get("after" if self.is_openai else "after_id")
        rest = self.batches[: int(cursor.removeprefix("batch_")) if cursor else None][::-1]
        page = rest[: int(query.get("limit", 20))]
        ends = {"first_id": page[0].id, "last_id": page[-1].id} if page else {}
        return {"data": [*map(self._describe, page)], "has_more": len(rest) > len(page), **ends}

    def _describe(self, batch):
        size, has_ended = len(batch.bodies), batch.results is not None
        if self.is_openai:
            ended = "expired" if EXPIRED in (batch.results or {}).values() else "completed"
            files = {
                f"{kind}_file_id": f"{batch.id}-{kind}" if self._lines(batch, kind) else None
                for kind in ("output", "error")
            }
            return {
                "id": batch.id,
                "object": "batch",
                "created_at": _START + batch.number,
                "status": "failed" if batch.error else ended if has_ended else "in_progress",
                "errors": batch.error and {"object": "list", "data": [batch.error]},
                "request_counts": {"total": size, "completed": size * has_ended, "failed": 0},
                **files,
                **batch.settings,
            }
        created = datetime.fromtimestamp(_START + batch.number, UTC).strftime("%FT%T.%fZ")
        url = f"{self.results_host}/v1/messages/batches/{batch.id}/results"
        counts = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
        return {
            "id": batch.id,
            "type": "message_batch",
            "created_at": created,
            "expires_at": created,
            "processing_status": "ended" if has_ended else "in_progress",
            "request_counts": counts | {"succeeded" if has_ended else "processing": size},
            "results_url": url if has_ended else None,
        }

    def _lines(self, batch, kind):
        results = {k: result for k, result in (batch.results or {}).items() if result != ABSENT}
        if not self.is_openai:
            return [{"custom_id": k, "result": _anthropic(each)} for k, each in results.items()]
        own = (k for k in results if isinstance(results[k], dict) == (kind == "output"))
        return [{"id": "batch_req_1", "custom_id": k, **_openai(results[k])} for k in own]


def _openai(result):
    if isinstance(result, str):
        code = "batch_expired" if result == EXPIRED else "batch_cancelled"
        return {"response": None, "error": {"code": code, "message": f"It has {result}."}}
    raw = result if isinstance(result, Raw) else Raw(200, result)
    response = {"status_code": raw.status, "request_id": "req_1", "body": raw.body}
    return {"response": response, "error": None}


def _anthropic(result):
    if isinstance(result, Raw):
        return {"type": "errored", "error": result.body}
    return {"type": result} if isinstance(result, str) else {"type": "succeeded", "message": result}


def error(status, kind, message):
    """An error in a shape that both providers use."""
    return Raw(status, {"type": "error", "error": {"type": kind, "message": message}})
