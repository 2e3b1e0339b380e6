"""The Python side of test_conformance.py. Its argument is Client or AsyncClient."""

import asyncio
import base64
import inspect
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import picnic_client
from picnic_client import KeyRef, PicnicError

KIND, LOOP = getattr(picnic_client, sys.argv[1]), asyncio.new_event_loop()
client = None


def call(method, *arguments, **options):
    result = getattr(client, method)(*arguments, **options)
    return LOOP.run_until_complete(result) if inspect.iscoroutine(result) else result


def data(command, name):
    return base64.b64decode(command.get(name, ""))


def item(command):
    key = KeyRef(command.get("key", ""), command.get("version", 0), command.get("prehashed", False))
    return key, data(command, "message"), data(command, "signature")


def describe(error):
    kind = type(error).__name__.removesuffix("Error")
    return {
        "error": kind,
        "reason": error.reason or "",
        "text": str(error),
        "delay": error.retry_delay or 0,
    }


def state(key):
    return {"version": key.primary_version, "enabled": key.state == "enabled"}


def keep_signing(key: KeyRef, callers: int, stop: Path) -> None:
    """Each caller signs until the file `stop` exists, and then once more."""

    def in_thread(_: int) -> None:
        while not stop.exists():
            client.sign(key, b"")
        client.sign(key, b"")

    async def in_task() -> None:
        while not stop.exists():
            await client.sign(key, b"")
        await client.sign(key, b"")

    if KIND is picnic_client.AsyncClient:
        LOOP.run_until_complete(
            asyncio.gather(*(LOOP.create_task(in_task()) for _ in range(callers)))
        )
    else:
        with ThreadPoolExecutor(callers) as threads:
            list(threads.map(in_thread, range(callers)))


def run(command):
    global client
    key, message, signature = item(command)
    items = [item(one) for one in command.get("items", [])]
    match command["do"]:
        case "connect":
            times = {
                "timeout": command["timeout_ms"] / 1e3,
                "retry_limit": command["retry_ms"] / 1e3,
            }
            if command["profile"]:
                client = KIND.from_profile(command["profile"], server=command["server"], **times)
            else:
                client = KIND(command["server"], **times)
        case "sign":
            signed = call("sign", key, message)
            return {"signature": signed.signature, "version": signed.key_version}
        case "keep_signing":
            keep_signing(key, command["callers"], Path(command["stop"]))
        case "verify":
            call("verify", key, message, signature)
        case "verify_with":
            call(
                "verify_with", data(command, "public"), message, signature, prehashed=key.prehashed
            )
        case "sign_batch":
            results = call("sign_batch", [one[:2] for one in items])
            return {
                "items": [
                    describe(r) if isinstance(r, PicnicError) else {"signature": r.signature}
                    for r in results
                ]
            }
        case "verify_batch":
            results = [{} for _ in items]
            try:
                call("verify_batch", items)
            except PicnicError as group:
                for error in group.exceptions:
                    results[error.index] = describe(error)
            return {"items": results}
        case "public_key":
            return {"der": call("public_key", key).der}
        case "create_key":
            return state(
                call("create_key", key.name, command["algorithm"], prehash=command.get("prehash"))
            )
        case "get_key" | "rotate_key" as method:
            return state(call(method, key.name))
        case "enable_key" | "disable_key" as method:
            return state(call(method, key))
        case "list_keys":
            return {"count": len(call("list_keys", key.name))}
        case "issue":
            certificate = call("issue", key.name, data(command, "csr"), "server")
            return {"der": certificate.der, "serial": certificate.serial}
        case "revoke":
            call("revoke", key.name, command["serial"])
        case "crl":
            return {"der": call("crl", key.name)}
        case "status":
            status = call("status")
            return {"identity": status.identity, "sealed": status.sealed}
        case unknown:
            raise ValueError(unknown)
    return {}


for line in sys.stdin:
    try:
        answer = run(json.loads(line))
    except PicnicError as error:
        answer = describe(error)
    print(json.dumps(answer, default=lambda value: base64.b64encode(value).decode()), flush=True)
