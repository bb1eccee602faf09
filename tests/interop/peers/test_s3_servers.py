"""Servers that say less, or more, than is true, and links that are slow."""

import re
import urllib.parse

import mindrecord
import pytest
from support import ids, numbered, read, write


def answer(body, status="200 OK"):
    return f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def error(code, status="200 OK"):
    return answer(f'<?xml version="1.0"?>\n  \n<Error><Code>{code}</Code></Error>', status)


def pages_without_tokens(size, heeds_start=True):
    """Cuts the server's listings after `size` objects."""

    def edit(request, body):
        if request.lists:
            entries = re.findall(rb"<Contents>.*?</Contents>", body)
            first.setdefault("page", entries)
            entries = entries if heeds_start else first["page"]
            truncated = b"<IsTruncated>%s</IsTruncated>" % str(len(entries) > size).lower().encode()
            return b"<ListBucketResult>%s%s</ListBucketResult>" % (truncated, b"".join(entries[:size]))

    first = {}
    return edit


def test_a_listing_without_tokens_is_read_to_its_end_or_refused(bucket):
    for number in range(6):
        write(bucket.url(f"x-{number}"), numbered([number]))
    bucket.proxy.edit = pages_without_tokens(5)
    assert ids(bucket.url()) == list(range(6))
    with pytest.raises(RuntimeError, match="exists already"):
        write(bucket.url("x-5"), [])
    bucket.proxy.edit = pages_without_tokens(5, heeds_start=False)
    with pytest.raises(RuntimeError, match="cuts its listing off after 5 keys"):
        read(bucket.url())


def test_a_server_that_pages_only_by_marker_is_listed_to_the_end(bucket):
    def by_marker(request, body):
        if request.lists:
            marker = urllib.parse.parse_qs(request.target).get("marker", [""])[0].encode()
            entries.update((key, entry) for entry, key in re.findall(rb"(<Contents><Key>(.*?)<.*?</Contents>)", body))
            rest = [entry for key, entry in sorted(entries.items()) if key > marker]
            truncated = b"<IsTruncated>%s</IsTruncated>" % str(len(rest) > 5).lower().encode()
            return b"<ListBucketResult>%s%s</ListBucketResult>" % (truncated, b"".join(rest[:5]))

    for number in range(6):
        write(bucket.url(f"数 据+{number}"), numbered([number]))
    entries, bucket.proxy.edit = {}, by_marker
    assert ids(bucket.url()) == list(range(6))


def test_odd_neighbours_do_not_stop_a_folder(bucket):
    write(bucket.url("a/x"), numbered(range(3)))
    bucket.put("a/bell\a", b"ring")

    def add(request, body):
        # MinIO stores no key with two slashes in a row, and lists control characters as U+FFFD.
        if request.lists:
            start = re.search(rb"<Prefix>(.*?)</Prefix>", body)[1]
            odd = b"".join(
                b"<CommonPrefixes><Prefix>%s%s/</Prefix></CommonPrefixes>" % (start, name) for name in (b"", b"&#x1;")
            )
            odd += b"<Contents><Key>%stab&#x9;&#x1;</Key></Contents>" % start
            return body.replace(b"</ListBucketResult>", odd + b"</ListBucketResult>")

    bucket.proxy.edit = add
    assert ids(bucket.url("a")) == ids(bucket.url("*/x*")) == [0, 1, 2]
    assert ids(write(bucket.url("a/y"), numbered([3]))) == [3]


SUCCESS = answer("<CompleteMultipartUploadResult><ETag>1</ETag></CompleteMultipartUploadResult>")


@pytest.mark.parametrize("step", ["completes", "copies"])
@pytest.mark.parametrize(
    ("lie", "text"),
    [(error("OperationAborted"), "200, but with the error OperationAborted"), (SUCCESS, "is missing|ETag")],
)
def test_a_file_that_never_arrives_fails_the_write(bucket, step, lie, text):
    bucket.proxy.fault = lambda request: lie if getattr(request, step) and request.name in ("x1", "x001") else None
    with pytest.raises(RuntimeError, match=text):
        write(bucket.url("x"), numbered(range(9)), shard_size=150, storage_options={"max_retries": 1})
    assert not {"x0", "x1"} & set(bucket.names())


def test_an_error_under_200_is_tried_again(bucket):
    lied = set()

    def once(request):
        if (request.completes or request.copies) and request.target not in lied:
            lied.add(request.target)
            return error("ServiceUnavailable")

    bucket.proxy.fault = once
    write(bucket.url("x"), numbered(range(9)), shard_size=150)
    assert ids(bucket.url("x")) == list(range(9)) and len(lied) == 3 * len(bucket.names())


def test_an_old_object_of_the_same_size_is_not_taken_for_the_new(bucket):
    path = write(bucket.url("x"), numbered([1]))
    bucket.proxy.fault = lambda request: SUCCESS if request.completes else None
    with pytest.raises(RuntimeError, match="not what was sent"):
        write(path, numbered([2]), overwrite=True)
    assert ids(path) == [1]


# With no retries, one false time-out fails a test.
IMPATIENT = {"timeout": 1, "max_retries": 0}


def test_slow_answers_share_a_link(bucket):
    rows = numbered(range(40), 60_000)
    dataset = mindrecord.open(write(bucket.url("x"), rows, page_size=1 << 20), storage_options=IMPATIENT)
    bucket.proxy.rate = 400_000
    assert dataset[::2] == rows[::2]


def test_slow_parts_share_a_link(bucket):
    rows, bucket.proxy.rate = numbered(range(20), 1_000_000), 6_000_000
    write(bucket.url("x"), rows, page_size=1 << 20, storage_options=IMPATIENT)
    bucket.proxy.rate = None
    assert read(bucket.url("x")) == rows


def test_completions_and_copies_may_take_longer(bucket):
    bucket.proxy.fault = lambda request: (
        2.0 if not request.name.endswith(".db") and (request.copies or request.completes) else None
    )
    assert ids(write(bucket.url("y"), numbered([1]), shard_size="1MB", storage_options=IMPATIENT)) == [1]


def test_silence_in_the_middle_of_an_answer_times_out(bucket):
    rows = mindrecord.open(write(bucket.url("x"), numbered([1])), storage_options=IMPATIENT)
    bucket.proxy.fault = lambda request: b"HTTP/1.1 206 Partial Content\r\nContent-Length: 100\r\n\r\nhalf"
    with pytest.raises(RuntimeError, match="did not answer in time"):
        rows[0]


@pytest.mark.parametrize(
    ("refusal", "text"),
    [
        (error("QuotaExceeded", "403 Forbidden"), r"refused the request \(403 QuotaExceeded"),
        (error("InvalidObjectState", "403 Forbidden"), r"refused the request \(403 InvalidObjectState"),
        (error("RequestTimeTooSkewed", "403 Forbidden"), "clock"),
        (answer("<html>Blocked by the proxy</html>", "403 Forbidden"), r"refused the request \(403\)"),
    ],
)
def test_other_refusals_are_not_blamed_on_the_credentials(bucket, refusal, text):
    bucket.proxy.fault = lambda request: refusal
    with pytest.raises(RuntimeError, match=text) as caught:
        read(bucket.url("x"))
    assert "credentials" not in str(caught.value)
