"""A secret is still recognised after base64 has encoded it, as in a `Basic` header."""

from base64 import b64encode

import pytest

from spwn.core.masking import mask, masks_of

VALUE = "sk-canary-0123456789-é"


@pytest.mark.parametrize("before", ["", "a", "a:", "me:", "x-access-token:"])
@pytest.mark.parametrize("after", ["", "\n", "@example.com"])
def test_it_is_masked_wherever_it_lies_in_the_encoded_text(before, after):
    encoded = b64encode(f"{before}{VALUE}{after}".encode()).decode()
    start, end = mask(encoded, masks_of("KEY", VALUE)).split("***KEY***")
    assert len(start) <= len(before) * 4 // 3 + 1 and len(end.rstrip("=")) <= len(after) * 4 // 3 + 2


def test_other_text_and_the_encoding_of_a_short_value_are_left_alone():
    other, short = (b64encode(each).decode() for each in (b"sk-canary-0123456789-e", b"admin"))
    assert mask(other, masks_of("KEY", VALUE)) == other and mask(short, masks_of("USER", "admin")) == short


def test_a_basic_header_is_masked_in_the_log_and_refused_on_a_command_line(spwn):
    spwn("secret", "set", "KEY", input="sk-canary-0123456789")
    body = """
        const header = `Basic ${btoa(`me:${spwn.secrets.KEY}`)}`;
        spwn.log(header);
        const given = await spwn.sh("cat", { input: header });
        return [given.stdout === header, (await failure(() => spwn.exec("echo", [header]))).code];
    """
    assert spwn.result(body, meta={"secrets": ["KEY"]}) == [True, "denied"]
    assert "Basic bWU6***KEY***" in spwn("logs", "w").stdout
