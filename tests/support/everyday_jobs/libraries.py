"""Jobs on widely used packages."""

import hashlib
import math
import os
from concurrent.futures import ThreadPoolExecutor

from .catalog import PYTHON, job, mode
from .samples import TOTALS

SUM_BY_CITY = "select city, sum(amount) from sales group by city"


@job(totals=TOTALS, threads=..., memory=...)
def duckdb_query(source):
    import duckdb

    with duckdb.connect() as database:
        database.read_csv(source / "sales.csv").create_view("sales")
        # It sizes itself by what it reads about the machine and the control group.
        limits = "select current_setting('threads'), current_setting('memory_limit')"
        [(threads, memory)] = database.sql(limits).fetchall()
        totals = dict(database.sql(SUM_BY_CITY).fetchall())
    return {"totals": totals, "threads": threads, "memory": memory}


@job(stored=TOTALS, exported=TOTALS)
def duckdb_on_disk(source, target):
    import duckdb

    with duckdb.connect(target / "shop.duckdb") as database:
        database.read_csv(source / "sales.csv").create("sales")
        database.sql(SUM_BY_CITY).write_parquet(str(target / "totals.parquet"))
    with duckdb.connect(target / "shop.duckdb", read_only=True) as database:
        return {
            "stored": dict(database.sql(SUM_BY_CITY).fetchall()),
            "exported": dict(database.read_parquet(str(target / "totals.parquet")).fetchall()),
        }


@job(text="city,amount\nLima,25\nOslo,17\nPune,1\n")
def pandas_csv(source, target):
    import pandas

    pandas.read_csv(source / "sales.csv").groupby("city").sum().to_csv(target / "totals.csv")
    return {"text": (target / "totals.csv").read_text()}


@job(totals=TOTALS)
def pandas_excel(source, target):
    import pandas

    book = target / "sales.xlsx"
    pandas.read_csv(source / "sales.csv").to_excel(book, sheet_name="Sales", engine="openpyxl")
    sales = pandas.read_excel(book, sheet_name="Sales")
    return {"totals": sales.groupby("city")["amount"].sum().to_dict()}


@job(parts=["city=Lima", "city=Oslo", "city=Pune"], oslo=[7, 10])
def pyarrow_parquet(source, target):
    from pyarrow import csv, parquet

    parquet.write_to_dataset(
        csv.read_csv(source / "sales.csv"),
        target,
        partition_cols=["city"],
        basename_template="part-{i}.parquet",
    )
    oslo = parquet.read_table(target, filters=[("city", "=", "Oslo")], memory_map=True)
    return {
        "parts": sorted(path.name for path in target.iterdir()),
        "oslo": sorted(oslo["amount"].to_pylist()),
    }


@job(solution=[2.0, 3.0], trace=1200.0)
def numpy_algebra():
    import numpy

    doubling = 2 * numpy.eye(300)
    return {
        "solution": numpy.linalg.solve([[3, 1], [1, 2]], [9, 8]).round(6).tolist(),
        "trace": float((doubling @ doubling).trace()),
    }


@job(rows=[[9, 9, 9], [3, 4, 5]])
def numpy_memory_map(target):
    import numpy

    numpy.save(target / "grid.npy", numpy.arange(6).reshape(2, 3))
    mapped = numpy.load(target / "grid.npy", mmap_mode="r+")
    mapped[0] = 9
    mapped.flush()
    return {"rows": numpy.load(target / "grid.npy").tolist()}


@job(formats=["PNG", "JPEG", "WEBP"], size=[60, 20], corner=[0, 0, 128], has_text=True, png=...)
def pillow_save(target):
    from PIL import Image, ImageDraw

    picture = Image.new("RGB", (120, 40), "navy")
    ImageDraw.Draw(picture).text((30, 10), "Hello", fill="white")
    picture.thumbnail((60, 60))
    formats = []
    for name in ("card.png", "card.jpg", "card.webp"):
        picture.save(target / name)
        with Image.open(target / name) as saved:
            formats.append(saved.format)
    with Image.open(target / "card.png") as saved:
        return {
            "formats": formats,
            "size": saved.size,
            "corner": saved.getpixel((0, 0)),
            "has_text": len(saved.getcolors(1200)) > 2,
            "png": hashlib.sha256(saved.tobytes()).hexdigest(),
        }


@job(size=[300, 200], title_is_drawn=True, pdf_has_font=True, pixels=...)
def matplotlib_savefig(target):
    from matplotlib import pyplot
    from PIL import Image

    figure, axes = pyplot.subplots(figsize=(3, 2), dpi=100)
    axes.bar(list(TOTALS), list(TOTALS.values()))
    axes.set_title("Sales by city")
    figure.savefig(target / "sales.png")
    figure.savefig(target / "sales.pdf")
    pyplot.close(figure)
    with Image.open(target / "sales.png") as saved:
        darkest, _ = saved.crop((100, 0, 200, 20)).convert("L").getextrema()
        return {
            "size": saved.size,
            "title_is_drawn": darkest < 100,
            "pdf_has_font": b"DejaVuSans" in (target / "sales.pdf").read_bytes(),
            "pixels": hashlib.sha256(saved.tobytes()).hexdigest(),
        }


@job(old=["Emma"], saved=["Dune", "Emma", "Émile"])
def lxml_edit(source, target):
    from lxml import etree

    books = etree.parse(source / "books.xml")
    old = books.xpath("//book[@year < 1900]/text()", smart_strings=False)
    etree.SubElement(books.getroot(), "book").text = "Émile"
    books.write(target / "books.xml", encoding="iso-8859-15")
    return {
        "old": old,
        "saved": [book.text for book in etree.parse(target / "books.xml").getroot()],
    }


@job(text="name: café\nretries: 3\n")
def yaml_rewrite(source, target):
    import yaml

    service = yaml.safe_load((source / "service.yaml").read_bytes())["service"]
    with open(target / "service.yaml", "w", encoding="utf-8") as file:
        yaml.safe_dump(service, file, allow_unicode=True)
    return {"text": (target / "service.yaml").read_text("utf-8")}


@job(page="<h1>Salt &amp; pepper</h1>")
def jinja_render(source):
    import jinja2

    # The cache makes a temporary folder, and checks its owner and its mode.
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(source / "templates"),
        bytecode_cache=jinja2.FileSystemBytecodeCache(),
        autoescape=True,
    )
    return {"page": templates.get_template("page.html").render(name="Salt & pepper")}


@job(decrypted="a secret", key_mode="600", signature_bytes=64)
def cryptography_keys(target):
    from cryptography.fernet import Fernet
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    key, file = Ed25519PrivateKey.generate(), target / "key.pem"
    locked = serialization.BestAvailableEncryption(b"password")
    file.write_bytes(
        key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, locked)
    )
    file.chmod(0o600)
    signature = serialization.load_pem_private_key(file.read_bytes(), b"password").sign(b"deed")
    key.public_key().verify(signature, b"deed")
    cipher = Fernet(Fernet.generate_key())
    return {
        "decrypted": cipher.decrypt(cipher.encrypt(b"a secret")).decode(),
        "key_mode": mode(file),
        "signature_bytes": len(signature),
    }


@job(cubes=[27, 27, 64], computed=[3, 4], loaded=TOTALS)
def joblib_cache(target):
    import joblib

    computed = []

    @joblib.Memory(target / "cache", verbose=0).cache
    def cube(number):
        computed.append(number)
        return number**3

    joblib.dump(TOTALS, target / "totals.gz", compress=3)
    return {
        "cubes": [cube(3), cube(3), cube(4)],
        "computed": computed,
        "loaded": joblib.load(target / "totals.gz"),
    }


def factorial_and_process(number):
    return math.factorial(number), os.getpid()


@job(PYTHON, factorials=[6, 24, 120], ran_elsewhere=True)
def joblib_parallel():
    from joblib import Parallel, delayed
    from joblib.externals.loky import get_reusable_executor

    results = Parallel(n_jobs=2)(delayed(factorial_and_process)(n) for n in (3, 4, 5))
    # It keeps its pool for later, and a worker that ends would leave the pool's files in /dev/shm.
    get_reusable_executor(reuse=True).terminate()
    factorials, processes = zip(*results, strict=True)
    # Without semaphores it only warns, and does the work in this process.
    return {"factorials": factorials, "ran_elsewhere": os.getpid() not in processes}


@job(count="20", second_holder="refused")
def filelock_counter(target):
    from filelock import FileLock, Timeout

    counter, lock = target / "counter", target / "counter.lock"
    counter.write_text("0")

    def add_one(_):
        with FileLock(lock):
            counter.write_text(str(int(counter.read_text()) + 1))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add_one, range(20)))
    with FileLock(lock, mode=0o660):
        try:
            FileLock(lock).acquire(blocking=False)
            second_holder = "let in"
        except Timeout:
            second_holder = "refused"
    return {"count": counter.read_text(), "second_holder": second_holder}
