import bz2
import datetime

import pytest

from beam_patterns.errors import PatternError
from beam_patterns.io.readers import framing, xml
from tests.io.readers.support import read, read_all, saved

DUMP = """<?xml version="1.0" encoding="{}"?>\r
<posts>\r
  <row Id="1" At="2008-07-31T21:42:52.667" Body="&lt;p&gt;é&#xA;" Zip="02134" />\r
  <!-- <row Id="9" /> -->
  <row Id="2" Score="-0.5" Body=""></row>\r
</posts>"""
AT = datetime.datetime(2008, 7, 31, 21, 42, 52, 667000)
POSTS = [
    {"Id": 1, "At": AT, "Body": "<p>é\n", "Zip": "02134", "Score": None},
    {"Id": 2, "At": None, "Body": "", "Zip": None, "Score": -0.5},
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
def test_a_dump_in_the_encoding_that_it_declares(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(xml, "_FEED_BYTES", 7)
    data = DUMP.format(encoding.removesuffix("-sig")).encode(encoding)
    assert read(saved(tmp_path, "Posts.XML", data)) == POSTS
    assert read(saved(tmp_path, "Posts.xml.bz2", bz2.compress(data)), encoding=encoding) == POSTS


def test_children_are_fields_and_what_is_no_row_is_rejected(tmp_path):
    lines = [
        '<shop xmlns="urn:a"><name>A</name><books>',
        '<book id="1"><price in="EUR"> 5 </price><by><name><![CDATA[<Ann>]]></name></by></book>',
        '<book id="2" xmlns:x="urn:b"><price/></book>',
        "<book><tag>a</tag><tag>b</tag></book>",
        "<book>so <b>good</b></book>",
        '<book id="x" />',
        "</books></shop>",
    ]
    path = saved(tmp_path, "a.xml", "\n".join(lines))
    records, rejects = read_all(path, record_tag="book", types={"id": int}, rejects=True)
    assert records == [
        {"id": 1, "price.in": "EUR", "price": 5, "by.name": "<Ann>"},
        {"id": 2, "price.in": None, "price": None, "by.name": None},
    ]
    assert [(r.line, r.record) for r in rejects] == [(n, lines[n - 1]) for n in (4, 5, 6)]
    with pytest.raises(PatternError, match="has no element <Book>"):
        read(path, record_tag="Book")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY e "ha">]><a><r x="&e;"/></a>', "line 1: has a DTD"),
        ('<!DOCTYPE a SYSTEM "a.dtd"><a><r x="&e;"/></a>', "line 1: has a DTD"),
        ('<a>\n<r x="&e;"/></a>', "line 2: is not well-formed XML: undefined entity"),
        ('<a>\n<r x="1"/>\n<r x=', "line 3: is not well-formed XML: it ends too early"),
        (b'<a><r x="\xe9"/></a>', "--encoding"),
        ('<?xml version="1.0" encoding="shift_jis"?><a/>', "--encoding"),
        ("<a><title/>\n<r/></a>", "line 2: the records could be <title> or <r>.*--record-tag"),
        ("<a>" * 70, "nested over 64 deep"),
        ('<a>\n<r x="' + "x" * 2000, "line 2: the record is over the"),
    ],
)
def test_what_cannot_be_read_names_its_cause(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(framing, "MAX_RECORD_BYTES", 1000)
    with pytest.raises(PatternError, match=rf"a\.xml.*{message}"):
        read(saved(tmp_path, "a.xml", text))
