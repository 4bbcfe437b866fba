"""The packaged Iceberg jar lacks its private copies of Jackson. This makes them from Spark's own."""

import struct
from zipfile import ZipFile

PACKAGE = b"com/fasterxml/jackson"
PREFIXES = (b"org/apache/iceberg/shaded/", b"org/apache/iceberg/shaded/org/apache/parquet/shaded/")
_TEXT, _TWO_SLOTS = 1, (5, 6)
# The sizes of the other kinds of constant in a class file, where that is not 4.
_SIZES = {5: 8, 6: 8, 7: 2, 8: 2, 15: 3, 16: 2, 19: 2, 20: 2}


def write_copies(spark_jars, target):
    with ZipFile(target, "w") as copies:
        for part in ("core", "databind", "annotations"):
            [path] = spark_jars.glob(f"jackson-{part}-2.*.jar")
            with ZipFile(path) as jar:
                classes = [name for name in jar.namelist() if name.startswith("com/") and name.endswith(".class")]
                for name in classes:
                    for prefix in PREFIXES:
                        copies.writestr(prefix.decode() + name, _relocated(jar.read(name), prefix))


def _relocated(code, prefix):
    parts, at, [slots] = [code[:10]], 10, struct.unpack_from(">H", code, 8)
    while slots > 1:
        kind = code[at]
        if kind == _TEXT:
            end = at + 3 + struct.unpack_from(">H", code, at + 1)[0]
            text = code[at + 3 : end].replace(PACKAGE, prefix + PACKAGE)
            text = text.replace(PACKAGE.replace(b"/", b"."), (prefix + PACKAGE).replace(b"/", b"."))
            parts.append(struct.pack(">BH", kind, len(text)) + text)
        else:
            end = at + 1 + _SIZES.get(kind, 4)
            parts.append(code[at:end])
        at, slots = end, slots - 1 - (kind in _TWO_SLOTS)
    return b"".join([*parts, code[at:]])
