import json

import pytest

from support.functions import record_of
from support.modes import in_each_worker

SECRET = 's3cr/t "vàlue" 42'
MODEL = """
    import logging, urllib.parse
    from pydantic import BaseModel, SecretStr, field_validator
    class Config(BaseModel):
        key: SecretStr
        retries: int = 1

        @field_validator("key")
        def plausible(cls, key):
            if key.get_secret_value().startswith("bad"):
                raise ValueError(f"{key.get_secret_value()} is no key")
            return key
"""
LEAKY = """
    key = api.config.key.get_secret_value()
    @tool
    def own(): return [key, api.config.retries]
    @tool
    def leak(): raise ValueError(f"{key} {key!r} {urllib.parse.quote(key)}")
    @tool
    def refuse(): return api.failure("denied", f"Key {key}", f"Not {key}")
"""


def leaky(world, config, top="", **settings):
    world.plugin("leaky", LEAKY, top=MODEL + top, manifest="config_model=Config", **settings)
    world.set("plugin.leaky.config", config)


@pytest.mark.parametrize("isolation", ["none", "process"])
@pytest.mark.parametrize("given", [{"env": "LEAKY_KEY"}, {"file": "key.txt"}, SECRET])
def test_a_secret_reaches_the_plugin_and_no_text_of_the_hosts(
    world, monkeypatch, caplog, given, isolation
):
    monkeypatch.setenv("LEAKY_KEY", SECRET)
    (world.home / "key.txt").write_bytes(f"\ufeff{SECRET}\r\n".encode())
    top = "    def shutdown(api): raise OSError(api.config.key.get_secret_value())"
    leaky(world, {"key": given, "retries": 3}, top, isolation=isolation)
    with world.open() as wb:
        assert wb.call("own").data == [SECRET, 3]
        answers = [wb.call("leak").to_dict(), wb.call("refuse").to_dict()]
        journal = list(wb._host.metrics.errors)
    assert "ValueError: *** '***' ***" in answers[0]["error"]["message"]
    assert "failed to clean up" in caplog.text
    cache = [file.read_text() for file in (world.home / "cache").rglob("*") if file.is_file()]
    assert "s3cr" not in json.dumps([answers, journal, world.audit(), caplog.text, cache])


@pytest.mark.parametrize(
    ("config", "cause", "advice"),
    [
        ({}, "'key' is required", "settings set plugin.leaky.config.key"),
        ({"key": 123456}, "'key' must be a valid string", "needs quotes"),
        ({"key": "k", "retires": 2}, "'retires' is not a known", "Did you mean 'retries'?"),
        ({"key": "k", "retries": "many"}, "'retries' must be a valid integer", "settings set"),
        ({"key": "bad-literal"}, "*** is no key", "settings set"),
        ({"key": {"env": "NOT_SET"}}, "NOT_SET, which is not set", "Set NOT_SET"),
        ({"key": {"file": "absent"}}, "cannot be read", "Put the secret"),
    ],
)
def test_faulty_config_says_which_key_and_what_to_do(world, config, cause, advice):
    leaky(world, config)
    with world.open() as wb:
        record = record_of(wb, "leaky")
    assert cause in record.error
    assert advice in record.hint


def test_without_a_model_the_config_is_a_plain_mapping(world):
    world.plugin("plain", "@tool\ndef url(): return api.config['url']", config={"url": "here"})
    with world.open() as wb:
        assert wb.call("url").data == "here"


def test_a_secret_in_a_description_keeps_the_plugin_out_of_the_catalog(world, monkeypatch):
    monkeypatch.setenv("KEY", "hunter2")
    register = "tool(name='x', description=api.config['key'])(lambda: 1)"
    world.plugin("careless", register, config={"key": {"env": "KEY"}})
    world.open().close()
    assert not [file for file in (world.home / "cache").rglob("*") if file.is_file()]


def test_a_secret_stays_out_of_background_failures_logs_and_shortened_values(world):
    register = """
        key = api.config["key"]
        @tool
        async def careless():
            async def fail(): raise ValueError(key)
            asyncio.create_task(fail())
            await asyncio.sleep(0.01)
            logging.warning("using %s", key)
            pydantic.TypeAdapter(int).validate_python(key)
    """
    config = {"key": {"env": "KEY"}, "level": {"env": "LEVEL"}}
    world.plugin("loose", register, top="import logging, pydantic", config=config)
    env = {"KEY": "sk-TOPSECRET-" + "0123456789" * 6, "LEVEL": "error"}
    result = world.cli("call", "careless", "--json", env=env)
    assert result.json["error"]["code"] == "plugin_error"
    assert "using ***" in result.stderr
    assert "never retrieved" in result.stderr
    assert "TOPSECRET" not in result.text
    assert "0123456789" not in result.text


@in_each_worker
def test_a_secret_is_masked_wherever_a_long_line_is_cut(world, monkeypatch, caplog, isolation):
    monkeypatch.setenv("KEY", key := "ZQ-é-WXJ-KV")
    register = """
        @tool
        def talk(before: int): os.write(2, ("." * before + api.config["key"] + "!\\n").encode())
    """
    world.plugin("loud", register, isolation=isolation, config={"key": {"env": "KEY"}})
    places = [mark - n for mark in (64 * 1024, 128 * 1024) for n in range(3 * len(key))]
    with world.open() as wb:
        for before in places:
            wb.call("talk", before=before).unwrap()
    assert "".join(caplog.messages) == "".join(f"{'.' * before}***!" for before in places)
