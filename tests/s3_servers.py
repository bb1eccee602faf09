"""A real S3 server on loopback, and a proxy in front of it that delays, counts and breaks requests."""

import asyncio
import contextlib
import dataclasses
import hashlib
import hmac
import os
import re
import socket
import struct
import subprocess
import threading
import time
import urllib.request

KEY, SECRET = "TESTKEYID0123456789", "test-secret-0123456789"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
# A slow link carries so much at a time.
PIECE = 32 << 10


@contextlib.contextmanager
def closed_port():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def options(port, **more):
    return {"access_key_id": KEY, "secret_access_key": SECRET, "endpoint": f"http://127.0.0.1:{port}", **more}


@contextlib.contextmanager
def minio(folder, buckets):
    """Runs the program that MINDRECORD_TEST_MINIO names, and yields its port."""
    for bucket in buckets:
        (folder / "data" / bucket).mkdir(parents=True)
    with closed_port() as port:
        pass
    settings = {"ROOT_USER": KEY, "ROOT_PASSWORD": SECRET, "UPDATE": "off", "BROWSER": "off", "CI_CD": "on"}
    environment = {"HOME": str(folder), **{f"MINIO_{name}": value for name, value in settings.items()}}
    command = [os.environ["MINDRECORD_TEST_MINIO"], "server", "--quiet", f"--address=127.0.0.1:{port}", folder / "data"]
    with open(folder / "log", "w") as log, subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server:
        try:
            deadline = time.monotonic() + 60
            while True:
                with contextlib.suppress(OSError), DIRECT.open(f"http://127.0.0.1:{port}/minio/health/cluster"):
                    break
                assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
                time.sleep(0.1)
            yield port
        finally:
            server.kill()


def temporary_keys(port):
    """A new key, secret and token from the server's own token service."""
    body, now = b"Action=AssumeRole&Version=2011-06-15", time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    scope, names = f"{now[:8]}/us-east-1/sts/aws4_request", "host;x-amz-date"
    canonical = f"POST\n/\n\nhost:127.0.0.1:{port}\nx-amz-date:{now}\n\n{names}\n{hashlib.sha256(body).hexdigest()}"
    signature = f"AWS4{SECRET}".encode()
    for text in [
        *scope.split("/"),
        f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}",
    ]:
        signature = hmac.digest(signature, text.encode(), "sha256")
    signed = f"AWS4-HMAC-SHA256 Credential={KEY}/{scope}, SignedHeaders={names}, Signature={signature.hex()}"
    request = urllib.request.Request(f"http://127.0.0.1:{port}/", body, {"X-Amz-Date": now, "Authorization": signed})
    with DIRECT.open(request) as answer:
        text = answer.read().decode()
    return [re.search(f"<{name}>(.*?)<", text)[1] for name in ("AccessKeyId", "SecretAccessKey", "SessionToken")]


@dataclasses.dataclass
class Request:
    method: str
    target: str
    range: "range | None"
    copies: bool
    signer: str
    is_conditional: bool = False
    answer_size: int = 0
    answered: bool = False

    @property
    def name(self):
        return self.target.split("?")[0].rsplit("/", 1)[-1]

    @property
    def completes(self):
        return self.method == "POST" and "uploadId=" in self.target

    @property
    def lists(self):
        return "list-type=" in self.target


async def message(stream, has_body=True, carry=None):
    """One HTTP message, as its head and its body. `carry` is awaited with the size of each piece."""
    head, body = await stream.readuntil(b"\r\n\r\n"), b""
    if has_body and (length := re.search(rb"(?i)\ncontent-length: *(\d+)", head)):
        pieces, step = [], PIECE if carry else max(int(length[1]), 1)
        for start in range(0, int(length[1]), step):
            pieces.append(await stream.readexactly(min(step, int(length[1]) - start)))
            if carry:
                await carry(len(pieces[-1]))
        body = b"".join(pieces)
    elif has_body and re.search(rb"(?i)\ntransfer-encoding: *chunked", head):
        size = None
        while size != 0:
            line = await stream.readline()
            size = int(line, 16)
            body += line + await stream.readexactly(size + 2)
    return head, body


class Proxy:
    """Passes requests on after `delay` seconds, and logs them. `arrival` is called with each before its delay.

    `fault` is asked about each request, and may answer ``"503"``, ``"reset"`` or ``"hang"`` to keep it from the
    server, ``"short"`` to cut its answer off, or ``"lost"`` to drop its answer. Bytes are an answer in the
    server's place, and a number is further seconds of delay. `edit` may give another body for the server's answer.
    With `rate`, all bodies share a link of so many bytes a second. With `replays`, a range that has been read once is
    answered from memory. `hold` may give a `threading.Event`, for which the request then waits.
    """

    def __init__(self, upstream, tls=None):
        self._tls, self.replays, self._answers = tls, False, {}
        self.upstream, self.delay, self.fault = upstream, 0, lambda request: None
        self.log, self.active, self.most_active, self.arrival = [], 0, 0, lambda request: None
        self.hold = lambda request: None
        self.edit, self.rate, self._link_free = lambda request, body: None, None, 0

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port, self._loop = listener.getsockname()[1], asyncio.new_event_loop()
        start = asyncio.start_server(self._serve, sock=listener, limit=1 << 20, ssl=self._tls)
        self._server = self._loop.run_until_complete(start)
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        return self

    def __exit__(self, *_):
        async def close():
            self._server.close()
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def fetched(self):
        return sum(request.answer_size for request in self.log)

    async def _serve(self, reader, writer):
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError, EOFError, asyncio.CancelledError), contextlib.closing(writer):
            server = await asyncio.open_connection("127.0.0.1", self.upstream, limit=1 << 20)
            with contextlib.closing(server[1]):
                while await self._relay(reader, writer, *server):
                    pass

    async def _carry(self, size):
        if self.rate:
            self._link_free = max(self._link_free, time.monotonic()) + size / self.rate
            await asyncio.sleep(self._link_free - time.monotonic())

    async def _relay(self, reader, writer, from_server, to_server):
        head, body = await message(reader, carry=self.rate and self._carry)
        span = re.search(rb"(?i)\nrange: bytes=(\d+)-(\d+)", head)
        span, signer = span and range(int(span[1]), int(span[2]) + 1), re.search(r"Credential=(\S+)|$", head.decode())
        request = Request(*head.decode().split(" ")[:2], span, b"\nx-amz-copy-source:" in head, signer[1] or "")
        request.is_conditional = request.method == "POST" and bool(re.search(rb"(?i)\nif-(none-)?match:", head))
        self.log.append(request)
        self.arrival(request)
        self.active += 1
        self.most_active = max(self.most_active, self.active)
        await asyncio.sleep(self.delay)
        self.active -= 1
        release = self.hold(request)
        while release and not release.is_set():
            await asyncio.sleep(0.002)
        fault = self.fault(request)
        if isinstance(fault, float):
            fault = await asyncio.sleep(fault)
        elif fault == "503":
            fault = b"HTTP/1.1 503 Slow Down\r\nContent-Length: 36\r\n\r\n<Error><Code>SlowDown</Code></Error>"
        if isinstance(fault, bytes):
            writer.write(fault)
        elif fault == "reset":
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        elif fault == "hang":
            await reader.read()
        else:
            key = (request.target, request.range)
            if self.replays and request.range and key in self._answers:
                head, body = self._answers[key]
            else:
                to_server.write(head + body)
                head, body = await message(from_server, request.method != "HEAD")
                if self.replays:
                    self._answers[key] = head, body
            if (edited := self.edit(request, body)) is not None:
                head, body = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(edited), edited
            request.answer_size, request.answered = len(body), True
            answer = {"lost": b"", "short": head + body[: len(body) // 2]}.get(fault) if fault else head + body
            while self.rate and len(answer) > PIECE:
                await self._carry(PIECE)
                writer.write(answer[:PIECE])
                answer = answer[PIECE:]
            writer.write(answer)
        await writer.drain()
        return not isinstance(fault, str)
