from pydantic import BaseModel

from ifc_review.operations import built_in
from ifc_review.session import ModelSession
from plughost import Application

REVIEW_CHECKS = "review_checks"
"""An operation that asks for this takes no arguments, and returns a list of `Issue`."""


class Issue(BaseModel):
    global_id: str
    message: str


app = Application(
    "ifc-review",
    group="ifc_review.plugins",
    version="1.0.0",
    open_session=ModelSession,
    sources=[built_in],
    capabilities={REVIEW_CHECKS: "Take part in `ifc-review review`, and fail a model."},
)
