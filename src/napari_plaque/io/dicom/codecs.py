"""A pydicom decoder plugin for the JPEG family, built on imagecodecs.

pydicom's own plugins for these would add a dependency, and the one for lossless JPEG is GPL.
"""

from collections.abc import Callable

import imagecodecs
from pydicom import uid
from pydicom.pixels.decoders.base import DecodeRunner, get_decoder

from napari_plaque.core.arrays import Array

_LABEL = "napari-plaque"
_CODECS: dict[str, Callable[[bytes], Array]] = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, imagecodecs.jpeg_decode),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, imagecodecs.jpegls_decode),
    **dict.fromkeys((uid.JPEG2000Lossless, uid.JPEG2000), imagecodecs.jpeg2k_decode),
    **dict.fromkeys(
        (uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K), imagecodecs.jpeg2k_decode
    ),
}


def plugin_for(syntax: str) -> str:
    """The `decoding_plugin` to ask pydicom for; empty where it needs none of ours."""
    return _LABEL if syntax in _CODECS else ""


def is_available(syntax: str) -> bool:
    """pydicom asks every plugin this."""
    return syntax in _CODECS


def decode_frame(data: bytes, runner: DecodeRunner) -> bytes:
    # libjpeg fills a picture that ends early with gray, and does not say so.
    if b"\xff\xd9" not in data[-16:]:
        raise ValueError("The picture has no end marker.")
    return _CODECS[runner.transfer_syntax](data).astype(runner.pixel_dtype).tobytes()


for _syntax in _CODECS:
    get_decoder(_syntax).add_plugin(_LABEL, (__name__, decode_frame.__name__))
