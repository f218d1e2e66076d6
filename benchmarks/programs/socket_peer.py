"""The least that a call into another process takes: a line of JSON each way, on a socket."""

import json
import socket
import sys

with socket.socket(fileno=int(sys.argv[1])) as line:
    while request := line.recv(65536):
        given = json.loads(request)
        line.sendall(
            json.dumps({"total": given["a"] + given["b"], "label": given["label"]}).encode()
        )
