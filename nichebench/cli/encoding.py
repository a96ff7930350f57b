"""Makes the standard streams accept any text, whatever their encoding."""

import codecs
import io
import sys

_ERROR_HANDLER = "nichebench.ascii"
_ASCII_BY_SPARKLINE_BAR = str.maketrans("▁▂▃▄▅▆▇█", "_.-~=+*#")


def configure_streams() -> None:
    """Have stdout and stderr write an ASCII substitute or an escape for each character that they cannot encode."""
    codecs.register_error(_ERROR_HANDLER, _replace_with_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_ERROR_HANDLER)


def _replace_with_ascii(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    text = error.object[error.start : error.end].translate(_ASCII_BY_SPARKLINE_BAR)
    return text.encode("ascii", "backslashreplace").decode(), error.end
