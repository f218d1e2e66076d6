import io
import sys

import pytest
from images_plugin import Images
from PIL import ExifTags, Image, ImageCms

from plughost import File
from plughost.testing import assert_contract, open_plugin

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)


@pytest.fixture(scope="module")
def host():
    """With no grant, and in a sandbox where there is one."""
    isolation = "sandbox" if sys.platform == "linux" else "process"
    with open_plugin(Images, isolation=isolation) as workbench:
        yield workbench


def saved(picture, name, **options):
    buffer = io.BytesIO()
    picture.save(buffer, Image.registered_extensions()[name[name.rindex(".") :]], **options)
    return File(buffer.getvalue(), name=name)


def opened(data):
    return Image.open(io.BytesIO(File.from_dict(data).data))


def animation(name, **options):
    first, *rest = (Image.new("RGB", (8, 6), colour) for colour in (RED, GREEN, BLUE))
    return saved(first, name, save_all=True, append_images=rest, duration=[40, 50, 60], **options)


def test_it_keeps_the_contract():
    assert_contract(Images)


@pytest.mark.parametrize(("size", "expected"), [(100, (100, 50)), (1000, (400, 200))])
def test_a_thumbnail_keeps_its_proportions_and_is_never_enlarged(host, size, expected):
    photo = saved(Image.new("RGB", (400, 200)), "photo.jpg")

    small = host.call("images_thumbnail", image=photo, size=size).unwrap()

    assert (small["name"], small["media_type"]) == (f"photo-{size}.png", "image/png")
    assert opened(small).size == expected


@pytest.mark.parametrize("format", ["png", "jpeg", "webp"])
def test_a_photo_comes_upright_with_its_profile_and_no_other_metadata(host, format):
    picture, exif = Image.new("RGB", (64, 32), RED), Image.Exif()
    picture.paste(BLUE, (32, 0, 64, 32))
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Artist: "Lovelace"})
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    photo = saved(picture, "photo.jpg", exif=exif, icc_profile=profile, comment="Lovelace")

    data = host.call("images_convert", image=photo, format=format).unwrap()

    result = opened(data)
    assert (result.size, result.get_format_mimetype()) == ((32, 64), data["media_type"])
    assert result.getpixel((16, 8)) == pytest.approx(RED, abs=8)
    assert result.getpixel((16, 56)) == pytest.approx(BLUE, abs=8)
    assert result.info["icc_profile"] == profile
    assert b"Lovelace" not in File.from_dict(data).data


@pytest.mark.parametrize(
    ("mode", "colour", "name", "format", "expected"),
    [
        ("RGBA", (0, 0, 0, 0), "clear.png", "jpeg", WHITE),
        ("LA", (9, 128), "grey.png", "png", (9, 9, 9, 128)),
        ("CMYK", (0, 255, 255, 0), "print.tiff", "png", RED),
        ("I;16", 128 * 257, "deep.png", "png", (128, 128, 128)),
        ("1", 1, "fax.bmp", "png", WHITE),
    ],
)
def test_any_kind_of_colour_is_converted(host, mode, colour, name, format, expected):
    image = saved(Image.new(mode, (8, 8), colour), name)

    result = host.call("images_convert", image=image, format=format).unwrap()

    assert opened(result).getpixel((4, 4)) == expected


@pytest.mark.parametrize("name", ["spin.gif", "spin.png", "spin.webp"])
def test_an_animation_gives_its_frames_one_by_one_or_as_a_list(host, name):
    image = animation(name, lossless=True)

    frames = [item.unwrap() for item in host.stream("images_frames", {"image": image})]

    assert [(one["number"], one["duration_ms"]) for one in frames] == [(1, 40), (2, 50), (3, 60)]
    assert [opened(one["image"]).getpixel((0, 0))[:3] for one in frames] == [RED, GREEN, BLUE]
    assert frames[2]["image"]["name"] == "spin-0003.png"
    assert host.call("images_frames", image=image).unwrap() == frames


def test_the_frames_before_a_fault_still_arrive(host):
    cut = File(animation("spin.gif").data[:-8], name="spin.gif")

    *frames, last = host.stream("images_frames", {"image": cut})

    assert ([one.data["number"] for one in frames], last.error.code) == ([1, 2], "damaged_image")


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"", "not_an_image"),
        (b"<svg/>", "not_an_image"),
        (saved(Image.new("L", (8, 8)), "a.eps").data, "not_an_image"),
        (saved(Image.effect_noise((64, 64), 50), "a.png").data[:1000], "damaged_image"),
        (saved(Image.new("1", (8000, 8000)), "a.png").data, "image_too_large"),
        (saved(Image.new("1", (14000, 14000)), "a.png").data, "image_too_large"),
        (saved(Image.new("1", (20000, 1)), "a.png").data, "image_too_large"),
    ],
    ids=["empty", "svg", "eps", "cut short", "over the config", "over Pillow's", "over WebP's"],
)
def test_a_bad_image_is_refused_with_the_cause(host, content, code):
    error = host.call("images_convert", image=File(content, name="a.png"), format="webp").error

    assert (error.code, bool(error.hint)) == (code, True)


def test_the_user_sets_the_limit(load_plugin):
    host = load_plugin(Images, config={"max_pixels": 47})

    error = host.call("images_thumbnail", image=animation("spin.gif")).error

    assert error.message == "'spin.gif' has 8 x 6 pixels, which is over the limit of 47."
    assert "plugin.images.config.max_pixels" in error.hint
