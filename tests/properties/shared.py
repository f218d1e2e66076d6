"""What the property tests share. FUZZ_EXAMPLES=20000 turns them into a fuzzing run."""

import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 60))
seeded = settings(
    derandomize="FUZZ_EXAMPLES" not in os.environ,
    max_examples=EXAMPLES,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)

any_text = st.text(st.characters(exclude_categories=()), max_size=8)
texts = st.text(max_size=5).filter(str.strip)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | any_text
json_like = st.recursive(
    scalars, lambda x: st.lists(x, max_size=3) | st.dictionaries(any_text, x, max_size=3)
)
chunk_sizes = st.lists(st.integers(1, 9) | st.integers(10, 300), max_size=12)


def chunks(content, sizes):
    """Cut pieces of these sizes from the start. What is left is the last piece."""
    for size in [*sizes, len(content)]:
        piece, content = content[:size], content[size:]
        if piece:
            yield piece


def made_of(*pieces, most=8):
    """Text or bytes from the pieces that matter to a parser. A piece may be a strategy."""
    plain = [one for one in pieces if isinstance(one, str | bytes)]
    others = [one for one in pieces if isinstance(one, st.SearchStrategy)]
    return st.lists(st.one_of(st.sampled_from(plain), *others), max_size=most).map(
        plain[0][:0].join
    )


@st.composite
def mutated(draw, originals, insertions):
    """Text or bytes with a few slips: something is put in, cut out, replaced or repeated."""
    content = draw(originals)
    for _ in range(draw(st.integers(1, 3))):
        # Plain integers favour small values, and so would spare the end of a long text.
        start = draw(st.sampled_from(range(len(content) + 1)))
        end = start + draw(st.sampled_from([0, 1, 2, 5, 30]))
        middle = draw(insertions | st.sampled_from([content[:0], content[start:end] * 2]))
        content = content[:start] + middle + content[end:]
    return content


@st.composite
def with_a_value_replaced(draw, documents, values):
    """A copy of a document of lists and dicts, with another value at one place in it."""

    def places(node, path):
        if isinstance(node, dict | list):
            for key in node if isinstance(node, dict) else range(len(node)):
                yield (*path, key)
                yield from places(node[key], (*path, key))

    def replaced(node, path):
        if not path:
            return draw(values)
        node = node.copy()
        node[path[0]] = replaced(node[path[0]], path[1:])
        return node

    document = draw(documents)
    return replaced(document, draw(st.sampled_from(list(places(document, ())))))
