"""Real PNG files, made without Pillow."""

import struct
import zlib


def chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def png(colour=(200, 30, 30), *, claims=(4, 4), comment=b""):
    return b"".join(
        [
            b"\x89PNG\r\n\x1a\n",
            chunk(b"IHDR", struct.pack(">IIBBBBB", *claims, 8, 2, 0, 0, 0)),
            chunk(b"tEXt", b"Comment\0" + comment),
            chunk(b"IDAT", zlib.compress((b"\0" + bytes(colour) * 4) * 4)),
            chunk(b"IEND", b""),
        ]
    )
