"""A small client for the issues of one repository."""

import json
from http.client import HTTPException
from typing import Any, Literal, TypeVar
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from pydantic import BaseModel, Field, HttpUrl, SecretStr, TypeAdapter, ValidationError

from plughost import PluginError

State = Literal["open", "closed", "all"]
Answer = TypeVar("Answer")

_PATIENCE_SECONDS = 20


class TrackerConfig(BaseModel):
    url: HttpUrl = Field(description="The root of the tracker's API.")
    repository: str = Field(pattern=r"^[A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+$", description="OWNER/NAME")
    token: SecretStr


class Issue(BaseModel):
    number: int
    title: str
    state: str
    html_url: str


class _Listed(Issue):
    pull_request: Any = None


class Tracker:
    def __init__(self, config: TrackerConfig) -> None:
        self._url = f"{str(config.url).rstrip('/')}/repos/{config.repository}/issues"
        self._token = config.token

    def issues(self, state: State, page: int) -> list[Issue]:
        query = urlencode({"state": state, "page": page})
        listed = self._send(Request(f"{self._url}?{query}"), list[_Listed])
        # This API counts pull requests as issues.
        return [Issue(**dict(item)) for item in listed if item.pull_request is None]

    def report(self, title: str, body: str) -> Issue:
        content = json.dumps({"title": title, "body": body}).encode()
        return self._send(Request(self._url, content, {"Content-Type": "application/json"}), Issue)

    def _send(self, request: Request, answer: type[Answer]) -> Answer:
        # An ordinary header would follow a redirect to another server.
        request.add_unredirected_header("Authorization", f"Bearer {self._token.get_secret_value()}")
        try:
            with urlopen(request, timeout=_PATIENCE_SECONDS) as response:
                return TypeAdapter(answer).validate_json(response.read())
        except HTTPError as error:
            with error:
                raise PluginError(
                    f"The tracker answered {error.code} {error.reason}.",
                    "Check the token and the repository in the plugin's config.",
                    code="tracker_refused",
                ) from None
        except (OSError, HTTPException) as error:
            raise PluginError(
                f"Cannot reach {self._url}: {getattr(error, 'reason', error)}.",
                "Check the url in the plugin's config, and the network.",
                code="tracker_unreachable",
            ) from None
        except ValidationError:
            raise PluginError(
                f"{self._url} did not answer with issues.",
                "The url in the plugin's config must be the root of the tracker's API.",
                code="tracker_bad_answer",
            ) from None
