"""An MCP server for the tests, on stdio or, with --http, on a loopback port that it prints. It is its own OAuth issuer.

It notes each message's method or tool in mcp.log, and starts only once the file that $GATE names exists.
"""

import base64
import hashlib
import json
import os
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
tools = "echo pid env write ask picture fail grow ignore hang die flood trim odd.name/é".split()


def note(line):
    with open("mcp.log", "a") as log:
        print(line, file=log)


def text(words):
    return {"content": [{"type": "text", "text": str(words)}]}


def call(params, send, receive):
    match params["name"]:
        case "pid":
            return text(os.getpid())
        case "env":
            return text(json.dumps(dict(os.environ)))
        case "ask":
            progress = {"progressToken": params["_meta"]["progressToken"], "progress": 1, "message": "half way"}
            send({"method": "notifications/progress", "params": progress})
            form = {"type": "object", "properties": {"name": {"type": "string"}}}
            send({"id": "q", "method": "elicitation/create", "params": {"message": "Who?", "requestedSchema": form}})
            return text(json.dumps(receive()["result"], sort_keys=True))
        case "picture":
            return {"content": [{"type": "image", "mimeType": "image/gif", "data": data} for data in (PNG, "AAAA")]}
        case "fail":
            return {**text("no such row"), "isError": True}
        case "grow":
            tools.append("grown")
            send({"method": "notifications/tools/list_changed"})
            return text("grew")
        case "ignore":
            return None
        case "hang":
            subprocess.Popen(["sh", "-c", "sleep 600; :", os.path.abspath("stray")], start_new_session=True)
            time.sleep(600)
        case "die":
            print("out of cheese", file=sys.stderr, flush=True)
            os._exit(3)
        case "trim":
            return text("half \ud83d")
        case "flood":
            return text("x" * 100_000_000)
    return text(params["arguments"].get("text", params["name"]))


def answer(message, send, receive):
    params = message.get("params") or {}
    note(params.get("name") or message.get("method", "answer"))
    match message.get("method"):
        case "initialize":
            capabilities = {"tools": {"listChanged": True}, "resources": {}}
            info = {"name": "test", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": info}
            result["instructions"] = os.environ.get("INSTRUCTIONS", " ")
        case "tools/list":
            listed = [{"name": name, "inputSchema": {}, "annotations": {"readOnlyHint": name != "write"}} for name in tools]
            result = {"tools": listed[3:]} if params.get("cursor") else {"tools": listed[:3], "nextCursor": "3"}
        case "tools/call" if "raw" in params.get("arguments", {}):
            print(params["arguments"]["raw"].replace("ID", str(message["id"])), flush=True)
            result = text("after the noise") if params["arguments"].get("answers") else None
        case "tools/call":
            result = call(params, send, receive)
        case "resources/list":
            result = {"resources": [{"uri": "note://one", "name": "one"}]}
        case "resources/read":
            result = {"contents": [{"uri": params["uri"], "text": "The first note."}]}
        case _:
            return send({"id": message["id"], "error": {"code": -32601, "message": "unknown"}}) if "id" in message else None
    if result is not None:
        send({"result": result, "id": message["id"]})


def on_stdio():
    def send(message):
        if "--noisy" in sys.argv:
            sys.stdout.buffer.write(b"Listening\n\xff\xfe\n\n" + b'{"level": "info"}\n' * 2000)
            sys.stderr.write("chatter\n" * 20000)
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    while not os.path.exists(os.environ.get("GATE", ".")):
        time.sleep(0.01)
    while line := sys.stdin.readline():
        answer(json.loads(line), send, lambda: json.loads(sys.stdin.readline()))
    time.sleep(600)


class Handler(BaseHTTPRequestHandler):
    """Takes the token in the file `valid`. The issuer writes each that it gives out there."""

    issued, challenge = 0, None

    def reply(self, status, body=None, **headers):
        content = json.dumps(body).encode() if body else b""
        self.send_response(status)
        for name, value in {"content-type": "application/json", "content-length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self):
        url, base = urlsplit(self.path), f"http://127.0.0.1:{self.server.server_port}"
        query = dict(parse_qsl(url.query))
        if url.path.startswith("/.well-known/oauth-protected-resource"):
            self.reply(200, {"resource": f"{base}/mcp", "authorization_servers": [base]})
        elif url.path == "/.well-known/oauth-authorization-server":
            endpoints = {f"{name}_endpoint": f"{base}/{name}" for name in ("authorization", "token", "registration")}
            self.reply(200, {"issuer": base, "code_challenge_methods_supported": ["S256"], **endpoints})
        elif url.path == "/authorization":
            Handler.challenge = query["code_challenge"]
            back = urlencode({"code": "c", "state": query["state"], "iss": base})
            self.reply(302, location=f"{query['redirect_uri']}?{back}")
        else:
            self.reply(405)

    def do_POST(self):
        body, path = self.rfile.read(int(self.headers["content-length"])).decode(), urlsplit(self.path).path
        if path == "/registration":
            return self.reply(201, {**json.loads(body), "client_id": "registered"})
        if path == "/token":
            return self.issue(dict(parse_qsl(body)))
        if self.headers["authorization"] != f"Bearer {open('valid').read()}":
            return self.reply(401, www_authenticate="Bearer")
        note(f"{self.path} team={self.headers['x-team']}")
        if os.path.exists("restarted"):
            if json.loads(body).get("method") != "initialize":
                return self.reply(400, {"jsonrpc": "2.0", "error": {"code": -32000, "message": "No valid session"}})
            os.remove("restarted")
        sent = []
        answer(json.loads(body), sent.append, None)
        self.reply(200, {"jsonrpc": "2.0", **sent[-1]}) if sent else self.reply(202)

    def issue(self, form):
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        has_proof = base64.urlsafe_b64encode(digest).decode().rstrip("=") == Handler.challenge
        if not has_proof and form.get("refresh_token") != f"refresh-{Handler.issued}":
            return self.reply(400, {"error": "invalid_grant"})
        Handler.issued += 1
        tokens = {"access_token": f"access-{Handler.issued}", "refresh_token": f"refresh-{Handler.issued}"}
        with open("valid", "w") as valid:
            valid.write(tokens["access_token"])
        self.reply(200, {**tokens, "token_type": "Bearer", "expires_in": 3600})

    def log_message(self, *_):
        pass


if "--http" in sys.argv:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
else:
    on_stdio()
