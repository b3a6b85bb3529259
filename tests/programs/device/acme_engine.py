#!/usr/bin/python3
"""The helper of acme_engine.c."""

import base64
import json
import socket
import tempfile

connection = socket.socket(fileno=0)
lines = connection.makefile()
core = tempfile.NamedTemporaryFile()


def send(message):
    connection.sendall(json.dumps(message).encode() + b"\n")


def ask(name, **fields):
    send({"ask": {"name": name, **fields}})
    answer = json.loads(lines.readline())
    if "error" in answer:
        raise OSError(answer["error"])
    return answer["reply"]


def symbol(name):
    return ask(
        "symbol", symbol=name, beside=ask("symbol", symbol="arrived", beside=None)
    )


def attach():
    arrivals = ask("read", address=symbol("arrivals"), length=4)
    if ask("run_to", address=symbol("arrived"), milliseconds=20):
        raise OSError("it came unasked")
    ask("write", address=symbol("wanted"), bytes=base64.b64encode(b"\1").decode())
    if not ask("run_to", address=symbol("arrived"), milliseconds=9000):
        raise OSError("it did not come")
    if ask("read", address=symbol("arrivals"), length=4) != arrivals:
        raise OSError("it ran past the address")
    if not all(thread["stopped"] for thread in ask("threads")):
        raise OSError("a thread still runs")
    return {"devices": [{"name": "Acme Engine"}]}


def answer(request):
    match request["request"]:
        case "hello":
            return {"protocol": 1, "abilities": ["inspect", "lifecycle", "save"]}
        case "attach":
            return attach()
        case "code_objects":
            return []
        case "residents":
            return {}
        case "leave":
            ask("call", function=symbol("depart"), arguments=[])
        case "save_core":
            core.truncate(0)
            core.seek(0)
            core.write(b"0123456789" * (300_000 if request["with_memory"] else 1))
            core.flush()
            return core.name


while line := lines.readline():
    try:
        send({"reply": answer(json.loads(line))})
    except OSError as error:
        send({"error": str(error)})
