"""Takes passwords and tokens out of the URLs in a text, since CI systems publish what we write."""

import re

_PART = r"[^\s\"\\]"
# A password may hold a slash. A port does not make one.
USER = rf"(?:(?:(?!/){_PART})*@|(?:(?![/:@\[]){_PART})*:(?!\d+/)(?:(?!@){_PART})*@)"
_USER = re.compile(rf"://(?!git@){USER}")
_QUERY = re.compile(
    r"(?i)([?&](?:amp;)?[\w.-]{0,30}(?:token|password|secret|key|sig)\w{0,30}=)[^&@\s\"'\\<]+"
)


def redacted(text: str) -> str:
    if "://" not in text:
        return text
    return _QUERY.sub(r"\1hidden", _USER.sub("://", text))


def secrets_in(url: str) -> list[str]:
    """The parts that `redacted` removes, which another program may print by themselves."""
    user = found[0][3:-1] if (found := _USER.search(url)) else ""
    values = (whole[0].removeprefix(whole[1]) for whole in _QUERY.finditer(url))
    return [part for part in (user, *user.split(":"), *values) if len(part) > 3]
