"""List and report issues in a tracker: config, a secret, and a capability to grant."""

from typing import Annotated

from pydantic import Field

from issue_tracker_plugin.tracker import Issue, State, Tracker, TrackerConfig
from plughost import Capability, PluginAPI, PluginManifest


class IssueTracker:
    manifest = PluginManifest(
        name="issue_tracker",
        version="1.0.0",
        description="List and report issues in the project's tracker.",
        config_model=TrackerConfig,
    )

    def register(self, api: PluginAPI) -> None:
        tracker = Tracker(api.config)
        network = [Capability.NETWORK_ACCESS]

        @api.registry.tool(required_capabilities=network, read_only=True)
        def issue_tracker_list(
            state: State = "open",
            page: Annotated[int, Field(ge=1, description="The first page is 1.")] = 1,
        ) -> list[Issue]:
            """List one page of the issues in the tracker."""
            return tracker.issues(state, page)

        @api.registry.tool(required_capabilities=network, confirm=True)
        def issue_tracker_report(
            title: Annotated[str, Field(min_length=1, description="The problem, in one line.")],
            body: Annotated[str, Field(description="The details, in Markdown.")] = "",
        ) -> Issue:
            """Report a problem as a new issue in the tracker."""
            return tracker.report(title, body)
