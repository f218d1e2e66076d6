"""The operations that ifc-review has without any plugin."""

from collections import Counter
from typing import Annotated

from pydantic import BaseModel, Field

from ifc_review.session import ModelSession
from plughost import Capability, FunctionToolSource, PluginValidationError

built_in = FunctionToolSource("model")


class Summary(BaseModel):
    ifc_version: str
    storeys: list[str | None]
    elements: dict[str, int]


class Element(BaseModel):
    global_id: str
    name: str | None


@built_in.tool(required_capabilities=[Capability.DOCUMENT_READ])
def model_summary(session: ModelSession) -> Summary:
    """List the storeys of the open model, and count its elements by type."""
    model = session.model
    counts = Counter(element.is_a() for element in model.by_type("IfcElement"))
    return Summary(
        ifc_version=model.schema,
        storeys=[storey.Name for storey in model.by_type("IfcBuildingStorey")],
        elements=dict(counts.most_common()),
    )


@built_in.tool(required_capabilities=[Capability.DOCUMENT_READ])
def model_elements(
    session: ModelSession,
    ifc_type: Annotated[str, Field(description="An IFC class, such as IfcDoor.")],
) -> list[Element]:
    """List the elements of one type in the open model."""
    model = session.model
    try:
        found = model.by_type(ifc_type)
    except RuntimeError:
        raise PluginValidationError(
            f"{model.schema} has no class {ifc_type!r}.", "model_summary lists those in use."
        ) from None
    return [Element(global_id=one.GlobalId, name=one.Name) for one in found if one.is_a("IfcRoot")]
