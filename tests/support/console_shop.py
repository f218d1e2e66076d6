"""Operations of a shop, where a call that is repeated or altered costs money."""

import asyncio
import threading
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, SecretStr

from plughost import FunctionToolSource


class Options(BaseModel):
    wrap: bool = True
    copies: int = 1


class Card(BaseModel):
    number: str
    cvc: int
    expiry: str


class Transfer(BaseModel):
    iban: str


class Line(BaseModel):
    quantity: Annotated[int, Field(gt=0)]


class Shop:
    """`ran` tells what really ran, and `got` what the last call of `echo` received."""

    def __init__(self):
        self.ran, self.got = [], None
        self.may_finish = threading.Event()
        self.network = Network()
        self.source = FunctionToolSource("shop")
        tool = self.source.tool

        @tool()
        def clear_carts(cart: str | None = None) -> None:
            """Empty one cart, or all."""
            self.ran.append(f"cleared {cart or 'all'}")

        @tool()
        def refund(order: str, slowly: bool = False) -> str:
            """Refund an order."""
            self.ran.append(f"refunded {order}")
            if slowly:
                self.may_finish.wait(120)
            return f"Receipt for {order}"

        @tool(confirm=True)
        def close_account(name: str) -> None:
            """Close an account."""
            self.ran.append(f"closed {name}")

        @tool()
        def log_in(user: str, pin: SecretStr, api_key: str = "") -> str:
            """Log in."""
            self.ran.append((user, pin.get_secret_value(), api_key))
            return "Welcome"

        @tool(read_only=True)
        def echo(
            price: Decimal | None = None,
            size: int | float | None = None,
            years: str | list[str] | None = None,
            when: datetime | None = None,
            days: dict[str, date] | None = None,
            wrap: bool | None = True,
            note: str = "none",
            stock: dict[str, Decimal] | None = None,
            wait: timedelta | None = None,
            spot: tuple[int, str] | None = None,
        ) -> dict[str, Any]:
            """Give back what was given."""
            self.got = {key: value for key, value in locals().items() if key != "self"}
            return {"size": size, "stock": stock}

        @tool(read_only=True)
        def order(
            options: Options,
            lines: list[Line],
            gift: Options = Options(copies=7),  # noqa: B008
            payment: Card | Transfer | None = None,
            rush: int | Literal["asap"] = 0,
        ) -> dict[str, Any]:
            """Place an order."""
            return {"options": options, "gift": gift}

        @tool(read_only=True)
        def report(rows: int = 3000, columns: int = 17) -> list[dict[str, int]]:
            """List the sales."""
            return [{f"column_{n}": row for n in range(columns)} for row in range(rows)]

        @tool(read_only=True)
        def categories() -> dict[str, Any]:
            """Show the tree of categories."""
            tree = {"name": "the deepest leaf"}
            for level in range(20):
                tree = {f"level_{level}": tree, "items": level}
            return tree


class Network:
    """What lies between the page and the console. Rules are by a part of the path."""

    def __init__(self):
        self.refused = set()
        """These get a proxy's error, and never arrive."""
        self.unanswered = set()
        """These arrive, and the answer is lost."""
        self.hung = set()

    def around(self, console):
        async def app(scope, receive, send):
            def among(rules):
                return any(part in scope.get("path", "") for part in tuple(rules))

            async def bad_gateway():
                await send({"type": "http.response.start", "status": 502, "headers": []})
                await send({"type": "http.response.body", "body": b"<h1>Bad Gateway</h1>"})

            async def lose(message):
                pass

            async def pass_on(message):
                if message["type"] == "http.response.body" and among(self.refused):
                    raise ConnectionResetError  # the stream is cut in its middle
                await send(message)

            while among(self.hung):
                await asyncio.sleep(0.05)
            if among(self.unanswered):
                await console(scope, receive, lose)
                await bad_gateway()
            elif among(self.refused):
                await bad_gateway()
            else:
                await console(scope, receive, pass_on)

        return app
