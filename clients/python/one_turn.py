"""Runs one turn and streams its answer: `one_turn.py PATH_OF_ROOKERY PROMPT`.

`protocol.py` is generated from Rookery's JSON Schema, as docs/sdk.md shows. Every message is checked against it.
"""

import json
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from typing import IO, Any, TypeVar

from pydantic import BaseModel

import protocol

Result = TypeVar("Result", bound=BaseModel)


class Connection:
    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self.reader, self.writer = reader, writer
        self.unread: deque[dict[str, Any]] = deque()

    def send(self, **message: object) -> None:
        self.writer.write(json.dumps(message).encode() + b"\n")
        self.writer.flush()

    def receive(self) -> dict[str, Any]:
        return dict(json.loads(self.reader.readline() or sys.exit("the server has gone")))

    def request(self, method: str, params: BaseModel, result: type[Result]) -> Result:
        self.send(id=method, method=method, params=params.model_dump(mode="json", exclude_unset=True))
        while "method" in (message := self.receive()):
            self.unread.append(message)
        if "error" in message:
            sys.exit(message["error"]["message"])
        return result.model_validate(message["result"])

    def events(self) -> Iterator[BaseModel]:
        while True:
            message = self.unread.popleft() if self.unread else self.receive()
            yield protocol.RookeryMessage.model_validate(message).root
            if "id" in message:
                self.send(id=message["id"], error={"code": -32600, "message": "nobody is there to answer"})


def run_turn(server: Connection, prompt: str) -> None:
    greeting = protocol.InitializeParams(clientInfo=protocol.ClientInfo(name="one_turn", version="1"))
    server.request("initialize", greeting, protocol.InitializeResponse)
    server.send(method="initialized")
    thread = server.request("thread/start", protocol.ThreadStartParams(), protocol.ThreadOpenResponse).thread
    message = protocol.TurnStartParams(threadId=thread.id, input=[protocol.TextUserInput(type="text", text=prompt)])
    turn = server.request("turn/start", message, protocol.TurnStartResponse).turn
    for event in server.events():
        match event:
            case protocol.ItemAgentMessageDeltaServerNotification(params=text):
                print(text.delta, end="", flush=True)
            case protocol.TurnCompletedServerNotification(params=ended) if ended.turn.id == turn.id:
                print()
                sys.exit(ended.turn.error.message if ended.turn.error else 0)


if __name__ == "__main__":
    program, prompt = sys.argv[1:]
    with subprocess.Popen([program, "app-server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdin
        run_turn(Connection(process.stdout, process.stdin), prompt)
