"""How a model's reply ended. The calls in an unfinished one may lack arguments, so none is run."""

from typing import Any

from plughost.llm._unread_calls import field

NO_ENDING = "The stream ended before the model said that it had finished."
_TOO_LONG = "The answer was cut off at the model's limit on length."
_FILTERED = "The answer was cut off by the model's content filter."

# Servers have many words for a failure and few for success, so an unknown word is a failure.
_FINISHED = {
    *("stop", "stop_sequence", "end", "end_turn", "pause_turn", "eos", "eos_token"),
    *("complete", "completed", "function_call", "tool_call", "tool_calls", "tool_use"),
}
_CAUSES = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens", "model_length"), _TOO_LONG),
    "model_context_window_exceeded": _TOO_LONG,
    **dict.fromkeys(("content_filter", "refusal", "safety"), _FILTERED),
    "in_progress": NO_ENDING,
}


def why_unfinished(reason: object) -> str | None:
    """Explain a provider's finish reason, or return None if it means that the reply is whole."""
    if (word := str(reason).lower()) in _FINISHED:
        return None
    return _CAUSES.get(word, f"The model's server ended the answer early ({word[:60]!r}).")


def why_reply_is_unfinished(reply: Any) -> str | None:
    """Explain why a reply was cut off. A bare message or list of calls counts as whole."""
    if isinstance(choices := field(reply, "choices"), list) and choices:
        if reason := field(choices[0], "finish_reason"):
            return why_unfinished(reason)
        # Some servers never give a reason. Any other cut leaves broken JSON, which is refused.
        calls = field(field(choices[0], "message"), "tool_calls") or ()
        is_cut = any(field(field(call, "function"), "arguments") == "" for call in calls)
        return NO_ENDING if is_cut else None
    if isinstance(reply, list | tuple):
        return next(filter(None, map(why_reply_is_unfinished, reply)), None)
    if field(reply, "type") == "message" and field(reply, "stop_reason", "") is None:
        return NO_ENDING
    cause = field(field(reply, "incomplete_details"), "reason") or field(reply, "stop_reason")
    is_responses = field(reply, "object") == "response" or field(reply, "type") == "function_call"
    reason = cause or (is_responses and field(reply, "status"))
    return why_unfinished(reason) if reason else None
