"""Submission checks for the open IFC file."""

from pydantic import BaseModel, ConfigDict

from company_ifc_checks.header import Header, read_header
from company_ifc_checks.rules import Report, check_header
from company_ifc_checks.step import StepError
from plughost import Capability, Envelope, PluginAPI, PluginError, PluginManifest


class CompanyStatus(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
    model: str
    ready: bool


class CompanyChecks:
    manifest = PluginManifest(
        api_version="1",
        name="company_checks",
        version="1.0.0",
        description="Company submission checks.",
    )

    def register(self, api: PluginAPI) -> None:
        @api.registry.tool(
            name="company_checks_status",
            description="Return the company submission status.",
            data_model=CompanyStatus,
            required_capabilities=[Capability.MODEL_READ],
        )
        async def company_checks_status() -> Envelope:
            session = api.core.session
            session.require_loaded()
            return api.success({"model": session.name, "ready": not session.dirty})

        # These two read a file, so they are sync: the host runs them on a thread.
        @api.registry.tool(required_capabilities=[Capability.MODEL_READ], tags=["ifc"])
        def company_checks_header() -> Header:
            """Read the header of the open IFC file: its schema, authors and authoring tool."""
            return _open_header(api)

        @api.registry.tool(required_capabilities=[Capability.MODEL_READ], tags=["ifc"])
        def company_checks_rules(schemas: tuple[str, ...] = ("IFC4", "IFC4X3_ADD2")) -> Report:
            """Check the open IFC file against the submission rules, accepting these schemas."""
            return check_header(_open_header(api), api.core.session.name, schemas)


def _open_header(api: PluginAPI) -> Header:
    session = api.core.session
    session.require_loaded()
    try:
        return read_header(session.path)
    except (StepError, IsADirectoryError) as error:
        raise PluginError(
            f"{session.name} has no readable IFC header: {error}.",
            "Export the model as an .ifc text file, not as ifcXML or ifcZIP.",
            code="not_ifc",
        ) from None
