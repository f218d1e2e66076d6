"""Processing: BM25 counts words anywhere in a section; this prefers those that come together."""

import re

from plughost import PluginMetadata, ProcessingPlugin

KEPT = 3
WINDOW_WORDS = 30
STEM_LETTERS = 5


class Rerank(ProcessingPlugin):
    METADATA = PluginMetadata(
        name="rerank",
        version="1.0.0",
        author="plughost",
        description="Keeps the passages in which a request's words are closest together.",
    )

    async def execute(self, input_data, context):
        # In a pipeline a step gets only the last step's result, so the request is in the context.
        wanted = set(stems(context.query))
        rescored = [
            passage | {"score": (passage["score"] + closeness(wanted, passage)) / 2}
            for passage in input_data["items"]
        ]
        return sorted(rescored, key=lambda passage: -passage["score"])[:KEPT]


def closeness(wanted, passage):
    """Return the largest share of the wanted words that occur in one short stretch."""
    words = stems(f"{passage['heading']} {passage['content']}")
    windows = (words[at : at + WINDOW_WORDS] for at, word in enumerate(words) if word in wanted)
    return max((len(wanted.intersection(window)) / len(wanted) for window in windows), default=0)


def stems(text):
    return [word[:STEM_LETTERS] for word in re.findall(r"\w+", text.casefold())]
