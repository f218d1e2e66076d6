from support.systems import needs_posix

RISKY = """
import faulthandler

@tool(read_only=True)
def risky_run(n: int) -> int:
    if n % 3 == 0:
        print("about to crash", file=sys.stderr, flush=True)
        faulthandler._read_null()
    return n
"""


@needs_posix("the wording of the dump")
def test_a_batch_names_the_place_of_a_crash_once_and_a_call_prints_the_whole_dump(world):
    world.plugin("risky", RISKY, top="import sys", isolation="process")
    rows = "".join(f'{{"n": {n}}}\n' for n in range(1, 8))

    batch = world.cli("map", "risky_run", "-", "--out", world.root / "out.jsonl", input=rows)

    assert "7 rows: 5 ok, 2 failed." in batch.stdout
    cause, place = [line for line in batch.stderr.splitlines() if "about to crash" not in line]
    assert cause == "Fatal Python error: Segmentation fault"
    assert place.endswith("in risky_run")
    assert "about to crash" in batch.stderr
    assert "most recent call first" in world.cli("call", "risky_run", "n=3").stderr
