"""The size of an image in pixels, read from its header."""

import struct

from toolrelay.core.outcomes import Media

_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_JPEG_FILL = 0xFF
_MAX_JPEG_SEGMENTS = 1000
_WEBP_BITS = 14
_WEBP_MASK = 2**_WEBP_BITS - 1


def longest_side(media: Media) -> int:
    """0 if it is no image, or its header does not say."""
    try:
        return max(_sides(media.mime_type, media.data), default=0)
    except struct.error:
        return 0


def _sides(mime_type: str, data: bytes) -> tuple[int, ...]:
    match mime_type, data[12:16]:
        case "image/png", b"IHDR":
            return struct.unpack_from(">II", data, 16)
        case "image/gif", _ if data.startswith(b"GIF8"):
            return struct.unpack_from("<HH", data, 6)
        case "image/jpeg", _:
            return _jpeg_sides(data)
        case "image/webp", b"VP8 ":
            return tuple(side & _WEBP_MASK for side in struct.unpack_from("<HH", data, 26))
        case "image/webp", b"VP8L":
            [bits] = struct.unpack_from("<I", data, 21)
            return (bits & _WEBP_MASK) + 1, (bits >> _WEBP_BITS & _WEBP_MASK) + 1
        case "image/webp", b"VP8X":
            return tuple(int.from_bytes(side, "little") + 1 for side in struct.unpack_from("3s3s", data, 24))
    return ()


def _jpeg_sides(data: bytes) -> tuple[int, ...]:
    """Goes from segment to segment, since one of them may hold a thumbnail with a frame of its own."""
    at = 2
    for _ in range(_MAX_JPEG_SEGMENTS):
        marker, length = struct.unpack_from(">xBH", data, at)
        if marker in _JPEG_FRAMES:
            return struct.unpack_from(">HH", data, at + 5)
        at += 1 if marker == _JPEG_FILL else 2 + length
    return ()
