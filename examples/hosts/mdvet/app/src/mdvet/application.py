from mdvet.points import fix, lint
from mdvet.services import FOLLOW_LINKS, services
from plughost import Application

app = Application(
    "mdvet",
    version="1.0.0",
    extension_points=[lint, fix],
    services=[services],
    capabilities={FOLLOW_LINKS: "Learn which files the working folder holds, and their anchors."},
)
