"""A result's files as MCP content."""

from urllib.parse import quote

from mcp import types

from plughost._engine.model.files import files_in, text_of
from plughost.contract._envelope import Envelope
from plughost.contract._file import File
from plughost.contract._file_names import UNKNOWN_TYPE, bare_type, names_on_disk
from plughost.llm._image_formats import FORMATS, read_image
from plughost.llm._images import ANY_PROVIDER, is_image

_FIRST_WITH_AUDIO = "2025-03-26"


def file_blocks(envelope: Envelope, protocol: str) -> list[types.ContentBlock]:
    """Return one block for each file, in the order of the data."""
    blocks = []
    for number, file in enumerate(files_in(envelope)):
        # A client might open a `file:` URI. The name comes last because some save under it.
        name = quote(next(names_on_disk(file.name, file.media_type)))
        uri = f"attachment://{envelope.meta['correlation_id']}/{number}/{name}"
        blocks.append(_block(file, uri, protocol))
    return blocks


def _block(file: File, uri: str, protocol: str) -> types.ContentBlock:
    media_type = file.media_type
    if text_of(file) is not None:
        text = file.data.decode()  # with its byte order mark, so that the client gets every byte
        return types.EmbeddedResource(
            resource=types.TextResourceContents(uri=uri, mime_type=media_type, text=text)
        )
    content = file.to_dict()["base64"]
    kind = bare_type(media_type)
    if kind.startswith("audio/") and protocol >= _FIRST_WITH_AUDIO:
        return types.AudioContent(data=content, mime_type=media_type)
    if is_image(file) and (image := read_image(file.data)):
        # A client hands image content to its model as it is, whichever model that may be.
        if not ANY_PROVIDER.problem(image):
            return types.ImageContent(data=content, mime_type=image.media_type)
        media_type = image.media_type
    elif kind in FORMATS:  # some clients pass a resource of these types to the model too
        media_type = UNKNOWN_TYPE
    return types.EmbeddedResource(
        resource=types.BlobResourceContents(uri=uri, mime_type=media_type, blob=content)
    )
