"""check_dap.py LOG: checks each message of an adapter against the protocol's schema."""

import importlib.util
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import jsonschema


def messages(log: bytes) -> Iterator[dict]:
    while log:
        header, log = log.split(b"\r\n\r\n", 1)
        length = int(header.removeprefix(b"Content-Length: "))
        yield json.loads(log[:length])
        log = log[length:]


def definition(message: dict) -> str:
    if message["type"] == "response" and not message["success"]:
        return "ErrorResponse"
    name = message.get("event") or message["command"]
    return name[0].upper() + name[1:] + message["type"].capitalize()


def main() -> None:
    package = Path(importlib.util.find_spec("debugpy").origin).parent
    definitions = json.loads(next(package.rglob("debugProtocol.json")).read_text())[
        "definitions"
    ]
    count = 0
    for count, message in enumerate(messages(Path(sys.argv[1]).read_bytes()), start=1):
        schema = {
            "$ref": f"#/definitions/{definition(message)}",
            "definitions": definitions,
        }
        jsonschema.Draft4Validator(schema).validate(message)
        assert message["seq"] == count, message
    print(f"{count} valid")


main()
