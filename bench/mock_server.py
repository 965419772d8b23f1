"""An OpenAI-style server that answers after a fixed delay, and costs little CPU itself.

    python bench/mock_server.py SECONDS

It prints its port. A GET gives the number of calls since the last GET, and the seconds that they
spanned.
"""

import asyncio
import json
import re
import sys
import time
import zlib

_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def _response(payload):
    body = json.dumps(payload).encode()
    head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n".encode() + body


def _completion(text):
    message = {"role": "assistant", "content": text}
    return _response(
        {
            "id": "mock",
            "object": "chat.completion",
            "created": 0,
            "model": "mock",
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120},
        }
    )


def _reply(body):
    """In the form that each tool's prompt asks for. No two requests get the same words."""
    mark = zlib.crc32(body)
    is_right, reason = mark % 3 > 0, f"I compared it with the reference, as check {mark}."
    if b"GRADE" in body:
        return _completion(f"{reason}\nGRADE: {'C' if is_right else 'I'}")
    if b"JSON" in body and b"score" in body:
        return _completion(json.dumps({"reason": reason, "score": 9 * is_right}))
    return _completion(f"{reason}\nVerdict: {'Yes' if is_right else 'No'}")


class _Connection(asyncio.Protocol):
    def __init__(self, delay, times):
        self._delay, self._times, self._pending = delay, times, b""

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        self._pending += data
        head, ended, body = self._pending.partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        if not ended or (length and len(body) < int(length[1])):
            return
        self._pending, times = b"", self._times
        if head.startswith(b"GET"):
            span = times[-1] + self._delay - times[0] if times else 0
            self._transport.write(_response({"calls": len(times), "seconds": span}))
            times.clear()
        else:
            times.append(time.monotonic())
            asyncio.get_running_loop().call_later(self._delay, self._transport.write, _reply(body))


async def main(delay):
    times = []
    server = await asyncio.get_running_loop().create_server(
        lambda: _Connection(delay, times), "127.0.0.1", 0, backlog=1024
    )
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(float(sys.argv[1])))
