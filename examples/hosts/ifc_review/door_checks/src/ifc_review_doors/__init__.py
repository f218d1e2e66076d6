"""Checks that every door is wide enough."""

from ifc_review import REVIEW_CHECKS, Issue, ModelSession
from ifcopenshell.util.unit import calculate_unit_scale
from pydantic import BaseModel, Field

from plughost import Capability, PluginAPI, PluginManifest


class Config(BaseModel):
    min_width: float = Field(default=0.9, gt=0, description="In metres.")


class Doors:
    manifest = PluginManifest(
        name="doors",
        version="1.0.0",
        description="Checks that every door is wide enough.",
        config_model=Config,
    )

    def register(self, api: PluginAPI) -> None:
        least = api.config.min_width

        @api.registry.tool(
            required_capabilities=[Capability.DOCUMENT_READ, REVIEW_CHECKS], read_only=True
        )
        def doors_too_narrow(session: ModelSession) -> list[Issue]:
            """Find the doors that are too narrow, or that state no width."""
            metres_per_unit = calculate_unit_scale(session.model)
            issues = []
            for door in session.model.by_type("IfcDoor"):
                if door.OverallWidth is None:
                    fault = "states no width"
                elif (width := round(door.OverallWidth * metres_per_unit, 6)) < least:
                    fault = f"is {width:g} m wide, and needs {least:g} m"
                else:
                    continue
                issues.append(Issue(global_id=door.GlobalId, message=f"{door.Name!r} {fault}."))
            return issues
