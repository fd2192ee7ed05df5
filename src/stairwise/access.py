"""Who may use a server. The policy server and the station share these rules."""

import hmac
import ipaddress
import re
from collections.abc import Mapping

from stairwise.errors import InputError

TOKEN_VARIABLE = "STAIRWISE_TOKEN"
WRONG_TOKEN = "The token is missing or wrong."

_AUTHORITY = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))(?::\d{1,5})?", re.ASCII)


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach an address. Names are not looked up, since a site can point its own here."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_token(token: str | None) -> None:
    if token and not re.fullmatch(r"[!-~]{1,1024}", token):
        raise InputError("A token must be at most 1,024 ASCII letters, digits and punctuation marks, with no spaces.")


def check_address(host: str, token: str | None) -> None:
    """Refuse to listen where other machines can connect, unless they will need a token."""
    check_token(token)
    if not token and not is_loopback(host):
        raise InputError(
            f"Other machines can reach the address {host!r}, so it needs a token. "
            f"Set {TOKEN_VARIABLE} or --token to a long random word, or listen on 127.0.0.1."
        )


def refusal(headers: Mapping[str, str], host: str, token: str | None, given: str | None) -> str | None:
    """Why a request is refused, or None if it may go on. The reason quotes nothing from the request.

    Args:
        host: the address that the server listens on.
        token: the server's, if it has one.
        given: the token that came with the request.
    """
    sent = {name.lower(): value.lower() for name, value in headers.items()}
    authority = sent.get("host", "")
    if not _is_ours(authority, host):
        return "The Host header does not name this server. Use the address that it printed."
    if _from_another_site(sent, authority):
        return "The Origin of the request is another site."
    if token and not hmac.compare_digest(token.encode(), (given or "").encode(errors="replace")):
        return WRONG_TOKEN
    return None


def _is_ours(authority: str, host: str) -> bool:
    """A site that points its own name at loopback passes the browser's checks, but it cannot change Host.

    Off loopback a server cannot know all of its names, and there the token keeps such a site out.
    """
    if not (parts := _AUTHORITY.fullmatch(authority)):
        return False
    name = parts["ipv6"] or parts["name"]
    # openpi's client calls this machine 0.0.0.0 by default.
    return not is_loopback(host) or is_loopback(name) or name == "0.0.0.0"


def _from_another_site(sent: Mapping[str, str], authority: str) -> bool:
    if "origin" in sent:
        return sent["origin"] not in (f"http://{authority}", f"https://{authority}")
    # Pictures, scripts and frames are fetched with no Origin. Following a link to the server is harmless.
    return sent.get("sec-fetch-site") in ("cross-site", "same-site") and sent.get("sec-fetch-dest") != "document"
