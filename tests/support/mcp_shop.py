"""A plugin with one operation for each thing that an MCP server must carry."""

from support.world import World

TOP = """
import ctypes, subprocess
from pydantic import BaseModel

class Item(BaseModel):
    name: str
    price: float | None = None

def make_noise(when):
    print(f"python noise {when}")
    sys.__stdout__.write(f"buffered noise {when}\\n")
    ctypes.CDLL(None).puts(f"C noise {when}".encode())
    subprocess.run([sys.executable, "-c", f"print('child noise {when}')"])

make_noise("at import")
"""

REGISTER = '''
@tool(read_only=True)
def shop_item(name: str) -> Item:
    """Look up the price of an item."""
    return Item(name=name)

@tool(read_only=True)
def shop_items(names: list[str]) -> list[Item]:
    """List several goods."""
    return [Item(name=name, price=1.5) for name in names]

@tool(read_only=True)
def shop_echo(value):
    """Repeat anything."""
    return value

@tool(read_only=True)
def shop_banner(length: int) -> str:
    """Paint a banner."""
    return "x" * length

@tool
def shop_sold_out():
    """Always refuse."""
    return api.failure("sold_out", "Nothing is left.", "Try tomorrow.", data={"left": 0})

@tool(read_only=True)
def shop_crash() -> Item:
    """Always raise."""
    raise RuntimeError("the shelf fell")

@tool(required_capabilities=["network_access"])
def shop_order():
    """Order from the wholesaler."""

@tool(confirm=True)
def shop_delete(name: str) -> str:
    """Delete a product for good."""
    note(f"deleted {name}")
    return name

@tool
async def shop_sell(name: str, seconds: float = 0) -> int:
    """Sell something, and say which process did."""
    note(f"selling {name}")
    try:
        await asyncio.sleep(seconds)
    except asyncio.CancelledError:
        await asyncio.sleep(0.01)
        note(f"put back {name}")
        raise
    return os.getpid()

@tool(read_only=True)
def shop_count(steps: list[float], context: ExecutionContext):
    """Take stock."""
    for step in steps:
        context.report_progress(step, len(steps), f"shelf {step:g}")

@tool(read_only=True)
def shop_noise() -> str:
    """Print in every way, and read standard input."""
    make_noise("in a call")
    child = [sys.executable, "-c", "import sys; print(sys.stdin.read(), end='')"]
    return sys.stdin.read() + subprocess.check_output(child, text=True)
'''

INPUT_BYTES = 100_000


def world_with_shop(root):
    world = World(root)
    install_shop(world)
    return world


def install_shop(world):
    source = world.source("shop", REGISTER, top=TOP)
    world.install("shop", source + "\ndef shutdown(api):\n    note('shut down')\n")
    # Written directly, since allowing by name needs the package on this process's path.
    world.settings_file.write_text(
        "[plugins]\nenabled = true\nallow = ['shop']\n"
        "[plugin.shop]\ndistribution = 'shop-dist'\n"
        f"[limits]\ninput_bytes = {INPUT_BYTES}\nmodel_chars = 2000\ntimeout = 120\n"
    )
