"""An MCP server on stdio that needs no library, so that it starts at once and can misbehave.

It is run as a script. PROTOCOL is "old" or "new", and AT_START names a way to start badly. If the
file in TOOLS exists, its JSON list is served beside the tools below. Events go to JOURNAL.
"""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

NEW, OLD = "2026-07-28", "2025-11-25"
IS_NEW = os.environ.get("PROTOCOL", "new") == "new"
PAGE = 5
INFO = {"name": "plain", "version": "3.1"}
CAPABILITIES = {"tools": {"listChanged": True}}
NOT_CACHED = {"ttlMs": 0, "cacheScope": "private"}
ANY = {"type": "object"}
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}

tools, handlers, listeners, cancelled = {}, {}, [], {}
writing = threading.Lock()


def note(event):
    with suppress(OSError, KeyError), open(os.environ["JOURNAL"], "a") as journal:
        journal.write(f"{event}\n")


def write(content):
    with writing:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()


def send(**message):
    write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


def say(text):
    print(text, file=sys.stderr, flush=True)


def tool(schema=ANY, **more):
    def add(function):
        name = function.__name__
        handlers[name] = function
        tools[name] = {"name": name, "description": f"Does {name}.", "inputSchema": schema, **more}

    return add


def as_text(text):
    return {"content": [{"type": "text", "text": text}]}


@tool(TEXT, annotations={"readOnlyHint": True})
def echo(call, text):
    return as_text(text)


@tool()
def answer(call, result):
    return result


@tool()
def about(call):
    facts = {"pid": os.getpid(), "environ": dict(os.environ), "argv": sys.argv[1:]}
    return {"content": [], "structuredContent": facts | {"cwd": os.getcwd()}}


@tool()
def read(call, path):
    with open(path) as file:
        return as_text(file.read())


@tool()
def run(call, command):
    return as_text(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


@tool()
def connect(call, port):
    with socket.create_connection(("127.0.0.1", port), timeout=5):
        return as_text("connected")


@tool()
def spawn(call):
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    return as_text(str(child.pid))


@tool()
def count(call, to):
    for done in range(1, to + 1) if "progressToken" in call["params"].get("_meta", {}) else ():
        token = call["params"]["_meta"]["progressToken"]
        facts = {"progressToken": token, "progress": done, "total": to, "message": f"step {done}"}
        send(method="notifications/progress", params=facts)
    return as_text("counted")


@tool()
def wait(call):
    note("waiting")
    cancelled[call["id"]].wait(600)
    note("cancelled")


@tool()
def change(call, name, after=0, **described):
    time.sleep(after)
    tools[name] = tools.get(name, {"name": name, "inputSchema": ANY}) | described
    for number in listeners if IS_NEW else [None]:
        meta = {"_meta": {"io.modelcontextprotocol/subscriptionId": number}} if IS_NEW else {}
        send(method="notifications/tools/list_changed", params=meta)
    return as_text("changed")


@tool()
def misbehave(call, how):
    say(f"about to {how} with {os.environ.get('API_KEY', 'no key')}")
    if how == "exit":
        os._exit(3)
    if how == "write rubbish":
        write(b"<html>oops</html>\n")
    while how == "flood a line":
        write(b"x" * 2**20)
    while how == "flood messages":
        write(b'{"jsonrpc": "2.0", "method": "notifications/unheard_of"}\n' * 1000)
    if how == "flood its log":
        say(("y" * 200 + "\n") * 100_000)
        return as_text("done")
    if how.startswith("hide "):
        say(f"PermissionError: [Errno 13] Permission denied: '{how.removeprefix('hide ')}'")
        time.sleep(0.5)
        raise RuntimeError("see the server's log")
    if how == "refuse":
        return send(id=call["id"], error={"code": -32603, "message": "the disk is on fire"})
    if how == "grow":
        kept = b"x" * 400 * 2**20
        say(len(kept))
    return time.sleep(600)


def call_tool(call):
    name, arguments = call["params"]["name"], call["params"].get("arguments", {})
    try:
        if name in handlers:
            result = handlers[name](call, **arguments)
        else:
            result = as_text(json.dumps([name, arguments]))
    except Exception as error:
        result = as_text(str(error)) | {"isError": True}
    if result is not None:
        reply(call, result)


def reply(request, result):
    send(id=request["id"], result=({"resultType": "complete"} if IS_NEW else {}) | result)


def list_tools(request):
    listed = list(tools.values())
    with suppress(FileNotFoundError, KeyError), open(os.environ["TOOLS"]) as file:
        listed += json.load(file)
    start = int(request.get("params", {}).get("cursor", 0))
    more = {"nextCursor": str(start + PAGE)} if start + PAGE < len(listed) else {}
    more = {"nextCursor": "0"} if os.environ.get("AT_START") == "list for ever" else more
    reply(request, {"tools": listed[start : start + PAGE]} | more | (NOT_CACHED if IS_NEW else {}))


def handle(request):
    method = request.get("method")
    if method == "server/discover" and os.environ.get("AT_START") == "fear discovery":
        sys.exit("expected initialize, and got server/discover")
    if method == "server/discover" and os.environ.get("AT_START") == "hang at discovery":
        say("ValidationError: input_value='server/discover'")
        time.sleep(600)
    if method == "server/discover" and IS_NEW:
        meta = {"_meta": {"io.modelcontextprotocol/serverInfo": INFO}}
        reply(
            request, {"supportedVersions": [NEW], "capabilities": CAPABILITIES} | meta | NOT_CACHED
        )
    elif method == "initialize" and not IS_NEW:
        note(f"offered {sorted(request['params']['capabilities'])}")
        reply(request, {"protocolVersion": OLD, "capabilities": CAPABILITIES, "serverInfo": INFO})
    elif method == "subscriptions/listen":
        listeners.append(request["id"])
        meta = {"_meta": {"io.modelcontextprotocol/subscriptionId": request["id"]}}
        wanted = {"notifications": request["params"]["notifications"]}
        send(method="notifications/subscriptions/acknowledged", params=wanted | meta)
    elif method == "tools/list":
        list_tools(request)
    elif method == "tools/call":
        cancelled[request["id"]] = threading.Event()
        if request["params"].get("arguments", {}).get("how") == "block":
            call_tool(request)
        threading.Thread(target=call_tool, args=[request], daemon=True).start()
    elif method == "notifications/cancelled":
        cancelled.get(request["params"]["requestId"], threading.Event()).set()
    elif method and "id" in request:
        send(id=request["id"], error={"code": -32601, "message": "Method not found"})


def main():
    note("start")
    trouble = os.environ.get("AT_START")
    with suppress(FileNotFoundError, KeyError), open(os.environ["TROUBLE"]) as file:
        trouble = file.read()
    if trouble in ("exit", "hang"):
        say("cannot find the database")
        sys.exit(2) if trouble == "exit" else time.sleep(600)
    if trouble == "greet":
        write(b"Welcome to Plain!\n\n")
    for line in sys.stdin.buffer:
        handle(json.loads(line))
    note("end")
    while trouble == "linger":
        time.sleep(600)


if __name__ == "__main__":
    main()
