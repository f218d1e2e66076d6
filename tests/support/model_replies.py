"""A model's turn in each provider's shape: the whole reply, and the events that stream it."""

import re


def chat(number, model, text, calls):
    head = {"id": f"chatcmpl-{number}", "created": 1, "model": model}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    tool_calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.text}}
        for call in calls
    ]
    message = {"role": "assistant", "content": text or None}
    if calls:
        message["tool_calls"] = tool_calls
    finish = "tool_calls" if calls else "stop"

    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return head | {"object": "chat.completion.chunk", "choices": [choice]}

    events = [
        chunk({"role": "assistant"}),
        *(chunk({"content": word}) for word in _words(text)),
        *(chunk({"tool_calls": [{"index": n, **call}]}) for n, call in enumerate(tool_calls)),
        chunk({}, finish) | {"usage": usage},
        "[DONE]",
    ]
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, events


def responses(number, model, text, calls):
    part = {"type": "output_text", "text": text, "annotations": []}
    message = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": [part]}
    items = [
        {"type": "function_call", "id": f"fc_{call.id}", "call_id": call.id, "name": call.name}
        | {"arguments": call.text}
        for call in calls
    ]
    output = [item | {"status": "completed"} for item in items or [message]]
    reply = {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1,
        "model": model,
        "status": "completed",
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }
    started = reply | {"status": "in_progress", "output": []}
    events = [{"type": "response.created", "response": started}]
    for index, item in enumerate(output):
        at = {"output_index": index, "item_id": item["id"]}
        empty = item | ({"arguments": ""} if calls else {"content": []})
        events.append(at | {"type": "response.output_item.added", "item": empty})
        if calls:
            kind = "response.function_call_arguments.delta"
            events.append(at | {"type": kind, "delta": item["arguments"]})
        else:
            at |= {"content_index": 0, "logprobs": []}
            events.append(at | {"type": "response.content_part.added", "part": part | {"text": ""}})
            kind = "response.output_text.delta"
            events += [at | {"type": kind, "delta": word} for word in _words(text)]
        events.append(at | {"type": "response.output_item.done", "item": item})
    events.append({"type": "response.completed", "response": reply})
    return reply, [event | {"sequence_number": n} for n, event in enumerate(events)]


def anthropic(number, model, text, calls):
    blocks = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        for call in calls
    ] or [{"type": "text", "text": text}]
    ending = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": 1, "output_tokens": 1}
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model}
    events = [{"type": "message_start", "message": head | {"content": [], "usage": usage}}]
    for index, block in enumerate(blocks):
        if calls:
            empty = block | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": calls[index].text}]
        else:
            empty = block | {"text": ""}
            deltas = [{"type": "text_delta", "text": word} for word in _words(text)]
        events += [
            {"type": "content_block_start", "index": index, "content_block": empty},
            *({"type": "content_block_delta", "index": index, "delta": d} for d in deltas),
            {"type": "content_block_stop", "index": index},
        ]
    events += [{"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]
    return head | ending | {"content": blocks, "usage": usage}, events


def _words(text):
    return re.findall(r"\S+\s*|\s+", text)
