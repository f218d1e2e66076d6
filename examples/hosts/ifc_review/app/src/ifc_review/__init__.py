"""What a plugin of ifc-review imports."""

from ifc_review.application import REVIEW_CHECKS, Issue, app
from ifc_review.session import ModelSession

__all__ = ["REVIEW_CHECKS", "Issue", "ModelSession", "app"]
