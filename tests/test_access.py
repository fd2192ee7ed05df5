import pytest

from stairwise.access import WRONG_TOKEN, check_address, refusal
from stairwise.errors import InputError


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.7", "robot.example", "127.0.0.1.example"])
def test_any_address_but_loopback_needs_a_token(host):
    for nothing in (None, ""):
        with pytest.raises(InputError, match="needs a token"):
            check_address(host, nothing)
    check_address(host, "secret")


@pytest.mark.parametrize("token", ["two words", "clé", "line\n"])
def test_a_token_must_fit_in_a_header(token):
    with pytest.raises(InputError, match="ASCII"):
        check_address("127.0.0.1", token)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "::1"])
@pytest.mark.parametrize(
    ("headers", "cause"),
    [
        ({"Host": "127.0.0.1:8000"}, None),
        ({"host": "LOCALHOST:8000", "origin": "http://localhost:8000"}, None),
        ({"Host": "[::1]:8000", "Origin": "http://[::1]:8000"}, None),
        ({"Host": "0.0.0.0:8000"}, None),
        ({"Host": "localhost", "Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, None),
        ({}, "Host"),
        ({"Host": "site.example:8000", "Origin": "http://site.example:8000"}, "Host"),
        ({"Host": "localhost.site.example"}, "Host"),
        ({"Host": "localhost@site.example"}, "Host"),
        ({"Host": "localhost:8000", "Origin": "http://localhost:3000"}, "Origin"),
        ({"Host": "localhost:8000", "Origin": "null"}, "Origin"),
        ({"Host": "localhost:8000", "Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"}, "Origin"),
    ],
)
def test_on_loopback_only_the_servers_own_pages_get_in(host, headers, cause):
    check_address(host, None)
    reason = refusal(headers, host, None, None)
    assert cause in reason if cause else reason is None


def test_elsewhere_any_name_will_do_but_only_with_the_token():
    headers = {"Host": "robot.example:8000"}
    assert refusal(headers, "0.0.0.0", "secret", "secret") is None
    assert {refusal(headers, "0.0.0.0", "secret", given) for given in (None, "", "Secret", "\udc80")} == {WRONG_TOKEN}
    assert "Origin" in refusal(headers | {"Origin": "http://site.example"}, "0.0.0.0", "secret", "secret")
