import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.batch_client import encode, request

from qyard.client.ifl.structures import each, full_name
from qyard.gateway.batch import dis, requests
from qyard.gateway.batch.requests import LAYOUT, Kind
from qyard.model import errors
from qyard.model.errors import PbsError

TEXT = st.binary(max_size=30).map(lambda data: data.replace(b"\0", b"").decode("utf-8", "surrogateescape"))
NAME = st.from_regex(r"[a-z]{1,5}(\.[a-z]{1,5})?", fullmatch=True)
FIELDS = {
    "u": st.integers(0, 2**64),
    "s": TEXT,
    "b": st.binary(max_size=1200),
    "a": st.dictionaries(NAME, TEXT, max_size=4),
    "j": st.lists(TEXT, max_size=4),
    "o": st.just(0),
}


@st.composite
def whole_requests(draw):
    kind = draw(st.sampled_from([kind for kind in Kind if kind != Kind.DISCONNECT]))
    return kind, draw(TEXT), [draw(FIELDS[letter]) for letter in LAYOUT[kind]], draw(TEXT)


@pytest.mark.parametrize(
    ("value", "text"), [(0, b"+0"), (-5, b"-5"), (15, b"2+15"), (15001, b"5+15001"), (1234567890, b"210+1234567890")]
)
def test_integers_are_written_as_libpbs_writes_them(value, text):
    assert (dis.integer(value), dis.Reader(text).integer()) == (text, value)


@given(whole_requests())
def test_a_request_reads_back_as_it_was_written(whole):
    kind, user, body, extend = whole
    decoded = requests.decode(request(kind, *body, user=user, extend=extend))
    plain = [
        {full_name(link): link.value for link in each(field)} if letter == "a" else 0 if letter == "o" else field
        for letter, field in zip(LAYOUT[kind], decoded.body, strict=True)
    ]
    assert (decoded.kind, decoded.user, plain, decoded.extend) == whole


@given(whole_requests(), st.data())
def test_a_request_that_is_cut_short_is_refused(whole, data):
    payload = request(whole[0], *whole[2], user=whole[1], extend=whole[3])
    with pytest.raises(PbsError):
        requests.decode(payload[: data.draw(st.integers(0, len(payload) - 1))])


@given(whole_requests(), st.data(), st.text("0123456789+-\0_ x", max_size=6))
def test_a_damaged_request_is_read_or_refused_as_such(whole, data, noise):
    payload = request(whole[0], *whole[2], user=whole[1], extend=whole[3])
    at = data.draw(st.integers(0, len(payload)))
    try:
        assert (
            requests.decode(payload[:at] + noise.encode() + payload[at + data.draw(st.integers(0, 3)) :]).kind in Kind
        )
    except PbsError as error:
        assert error.code in (errors.DISPROTO, errors.UNKREQ)


@pytest.mark.parametrize(
    "body",
    [
        b"+0" + encode(dis.ATTRIBUTES + 1) + dis.attribute("a", "", "b") * (dis.ATTRIBUTES + 1) + b"+0",
        encode(10**15) + b"short",
        b"1" * 100_000,
        b"221+" + b"1" * 21,
        b"-1+0+0",
        b"02+10",
        b"+3a\0b+0+0",
    ],
    ids=["attributes", "string", "counts", "digits", "negative", "zero", "nul"],
)
def test_what_is_past_a_limit_is_refused(body):
    with pytest.raises(PbsError, match="Bad DIS"):
        requests.decode(b"+2+22+19+4root" + body)
