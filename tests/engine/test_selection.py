import pytest

from plughost import FunctionToolSource, PluginError, Workbench
from plughost._engine.selection.lexical import LexicalIndex

CATALOG = {
    "send_email": "Send an email to a recipient.",
    "getWeatherForecast": "Tell what the sky will do tomorrow.",
    "resize_image": "Make a picture larger or smaller.",
    "rechnung_pruefen": "Prüft eine Rechnung auf Vollständigkeit.",
    "translate_zh": "把中文翻译成英文",
    "find_ru": "Поиск документов в архиве",
}


def workbench(catalog=CATALOG, **options):
    source = FunctionToolSource()
    for name, description in catalog.items():
        source.tool(name, description=description)(lambda: None)
    return Workbench.open(sources=[source], **options)


def best(wb, request):
    return [match.name for match in wb.select(request, top_k=1)]


@pytest.mark.parametrize(
    ("request_text", "name"),
    [
        ("send a mail", "send_email"),
        ("I am sending emails to the whole team", "send_email"),
        ("weather in Oslo", "getWeatherForecast"),
        ("resizing my pictures", "resize_image"),
        ("vollstandigkeit der RECHNUNG", "rechnung_pruefen"),
        ("请翻译这句话", "translate_zh"),
        ("найди документы", "find_ru"),
    ],
)
def test_a_request_finds_its_operation(request_text, name):
    with workbench() as wb:
        assert best(wb, request_text) == [name]


@pytest.mark.parametrize(
    "request_text", ["xqzt blorp", "", "the of and", "get me a pizza", "\udc80"]
)
@pytest.mark.parametrize("size", [1, len(CATALOG)])
def test_nothing_is_chosen_when_nothing_fits(request_text, size):
    with workbench(dict(list(CATALOG.items())[:size])) as wb:
        assert wb.select(request_text) == []
        assert best(wb, "email my landlord about the broken heating") == ["send_email"]


def test_common_words_are_enough_when_they_are_half_the_request():
    with workbench({"news": "Find recent articles.", "clock": "Tell the time."}) as wb:
        assert best(wb, "find recent papers on lichens") == ["news"]
        assert best(wb, "find lichens") == []


def test_fields_rank_by_their_weight_and_ties_by_name():
    def takes(invoice: str): ...

    source = FunctionToolSource()
    source.tool("d_parameter")(takes)
    source.tool("c_described", description="invoice")(lambda: None)
    source.tool("b_tagged", tags=["invoice"])(lambda: None)
    source.tool("a_tagged", tags=["invoice"])(lambda: None)
    source.tool("invoice")(lambda: None)
    source.tool("invoice_denied", required_capabilities=["llm_call"])(lambda: None)
    with Workbench.open(sources=[source]) as wb:
        matches = wb.select("invoice", top_k=9)
    assert [m.name for m in matches] == [
        "invoice",
        "a_tagged",
        "b_tagged",
        "c_described",
        "d_parameter",
    ]
    assert 1 > matches[0].score > matches[-1].score > 0


def sampled(embed_fn=None, **use_cases):
    source = FunctionToolSource()
    for name, description in CATALOG.items():
        source.tool(name, description=description, use_cases=use_cases.get(name, ()))(lambda: None)
    return Workbench.open(sources=[source], embed_fn=embed_fn)


ASKED_FOR = ["Do I need an umbrella in Oslo?", "Will it rain on the picnic?", "How cold is Monday?"]


def test_use_cases_find_what_the_description_would_not():
    with workbench() as plain, sampled(getWeatherForecast=ASKED_FOR) as wb:
        assert best(plain, "is rain due on Monday") == []
        assert best(wb, "is rain due on Monday") == ["getWeatherForecast"]
        assert wb.tools()[1].use_cases == tuple(ASKED_FOR)


def test_one_word_is_a_match_in_short_use_cases_and_chance_in_long_ones():
    story = (
        "My sister is flying from Lisbon to a conference on marine biology next week, and plans to "
        "cycle around the harbour between lectures, so which coat, boots and gloves should she "
        "pack in her small suitcase, given the wind, the hills and the long evening dinners?"
    )
    with sampled(getWeatherForecast=ASKED_FOR) as short:
        assert best(short, "picnic basket") == ["getWeatherForecast"]
    with sampled(getWeatherForecast=[*ASKED_FOR, story, f"Again: {story}"]) as long:
        assert best(long, "picnic basket") == []


def test_by_meaning_an_operation_with_use_cases_needs_to_be_closer():
    def embed(text):
        return [0.4, 0.9, 0] if text == "xqzt" else [":" in text, 0, ":" not in text]

    with sampled(embed, getWeatherForecast=ASKED_FOR) as wb:
        assert wb.select("xqzt", top_k=9)[-1].name == "getWeatherForecast"


def test_use_cases_must_be_a_list():
    with pytest.raises(ValueError, match="use_cases must be a list of text"):
        sampled(send_email="Write to Ada")


def test_the_index_follows_the_registry_and_is_not_rebuilt(world, monkeypatch):
    added, add = [], LexicalIndex.add
    monkeypatch.setattr(
        LexicalIndex, "add", lambda self, op: added.append(op.name) or add(self, op)
    )
    with workbench() as wb:
        assert wb.select("bake bread") == []
        world.plugin("oven", "tool(name='bake_bread')(lambda: 1)")
        wb.reload()
        assert best(wb, "bake bread") == ["bake_bread"]
        world.set("plugins.deny", ["oven"])
        wb.reload()
        assert wb.select("bake bread") == []
    assert sorted(added) == sorted([*CATALOG, "bake_bread"])


@pytest.mark.parametrize("common", [0, 2], ids=["spread out", "all close together"])
def test_an_embed_fn_finds_by_meaning_and_still_declines(common):
    topics = [("email", "letter"), ("sky", "umbrella"), ("picture",)]
    embedded = []

    def embed(text):
        embedded.append(text)
        hits = [any(word in text for word in topic) for topic in topics]
        return [*hits, not any(hits), common]

    with workbench(dict(list(CATALOG.items())[:3]), embed_fn=embed) as wb:
        assert best(wb, "do I need an umbrella") == ["getWeatherForecast"]
        embedded.clear()
        assert wb.select("xqzt blorp") == []
    assert embedded == ["xqzt blorp"]


def test_a_model_that_is_not_there_is_explained(world):
    world.set("selection.model", str(world.cwd))
    with workbench() as wb, pytest.raises(PluginError, match=r"tokenizer\.json"):
        wb.select("anything")


@pytest.mark.model
def test_a_real_model_finds_by_meaning_and_caches_its_vectors(world):
    world.set("selection.model", "Xenova/all-MiniLM-L6-v2")
    for damage in (False, True, False):
        with workbench(dict(list(CATALOG.items())[:3])) as wb:
            assert best(wb, "is it going to rain") == ["getWeatherForecast"]
            assert wb.select("qwpo zxmn kjhg") == []
        [vectors] = (world.home / "cache" / "vectors").iterdir()
        if damage:
            vectors.write_bytes(vectors.read_bytes()[:100])
