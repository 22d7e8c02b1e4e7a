"""Database URLs, with their passwords set apart. The command line uses this before Beam loads."""

import dataclasses
import os
import re
from collections.abc import Callable, Iterable
from urllib.parse import unquote

from beam_patterns.errors import PatternError

Password = str | Callable[[], str] | None

_SCHEME = re.compile(r"(sqlite3?|postgres|postgresql)(?:\+\w+)?://", re.IGNORECASE)
_OPTIONS = re.compile(r"\?(?=\w+=)")
_IN_OPTIONS = re.compile(r"(password=).*", re.DOTALL)
_IN_LOGIN = re.compile(r"(://[^:/]*:).*(?=@)", re.DOTALL)
_SERVERS = re.compile(r"(?:(?:\[[^]]*\]|[^:/,]*)(?::\d+)?,?)*+(?:/[^@]*)?")
_OURS = ("table", "query", "split_by", "ranges")


@dataclasses.dataclass(frozen=True, repr=False)
class Address:
    """Where a database is. It prints without its password."""

    is_sqlite: bool
    #: The path of a SQLite file, or a URL with neither password nor options.
    place: str
    password: Password = None
    #: What the URL asks of the driver, such as `sslmode`.
    options: dict[str, str] = dataclasses.field(default_factory=dict)
    #: What the URL asks of the transform, such as `table`.
    arguments: dict[str, str] = dataclasses.field(default_factory=dict)

    def __repr__(self) -> str:
        return self.place

    @classmethod
    def of(cls, url: str | os.PathLike[str], password: Password = None) -> "Address":
        """The address in a URL, or that of a SQLite file. No error shows any of the URL.

        >>> address = Address.of("postgresql://ann:p@ss@db:5432/shop?table=orders")
        >>> address, address.password, address.arguments
        (postgresql://ann@db:5432/shop, 'p@ss', {'table': 'orders'})
        """
        if isinstance(url, os.PathLike):
            if is_database_url(url):
                raise PatternError("give a database URL as text; a Path stands for a SQLite file")
            return cls(True, os.path.realpath(url))
        if not (scheme := _SCHEME.match(url)):
            raise PatternError("a database URL starts with sqlite:/// or postgresql://")
        head, *tail = _OPTIONS.split(url[scheme.end() :], maxsplit=1)
        options = _options("".join(tail))
        arguments = {name: options.pop(name) for name in _OURS if name in options}
        if scheme[1].lower().startswith("sqlite"):
            if not head.startswith("/") or head in ("/", "/:memory:") or options:
                raise PatternError(
                    "a SQLite URL is sqlite:///relative/path or sqlite:////absolute/path, "
                    f"and its only options are {', '.join(_OURS)}"
                )
            return cls(True, os.path.realpath(unquote(head[1:])), arguments=arguments)

        login, _, servers = head.rpartition("@")
        user, _, own = login.partition(":")
        if not _SERVERS.fullmatch(servers) or not all(re.fullmatch(r"\w+", n) for n in options):
            raise PatternError(
                "a PostgreSQL URL is postgresql://user:password@host:port/database?name=value; "
                "write ? and & in a password as %3F and %26"
            )
        place = f"postgresql://{user.replace('@', '%40')}{'@' * bool(user)}{servers}"
        in_url = options.pop("password", None) or unquote(own) or None
        return cls(False, place, password or in_url, options, arguments)


def _options(text: str) -> dict[str, str]:
    """`query` comes last and is taken as it is, so that SQL needs no escapes."""
    text, *query = re.split(r"(?:^|&)query=", text, maxsplit=1)
    pairs = [each.partition("=") for each in text.split("&") if each]
    # What has no value is most likely the rest of a password, so it must not pass for a name.
    options = {name if equals else "": unquote(value) for name, equals, value in pairs}
    return options | {"query": query[0]} if query else options


def is_database_url(text: object) -> bool:
    """Whether this is meant as a database, even as one of a kind that we do not know."""
    url = re.sub(r"^([\w+:]+):/+", r"\1://", str(text))  # a Path keeps just one of the slashes
    other = r"(?!gs:|s3:|hdfs:|azfs:)[\w+:]+://(?:[^/]*:.*@|.*[?&](?:table|query|password)=)"
    return bool(_SCHEME.match(url) or re.match(other, url))


def without_passwords(text: str, words: Iterable[str]) -> str:
    """`text`, with the password hidden wherever it quotes a URL among `words`.

    >>> without_passwords("bad: 'pg://ann:secret@db'", ["--to=pg://ann:secret@db"])
    "bad: 'pg://ann:***@db'"
    >>> without_passwords(url := "pg://ann@db:5432/shop?password=s3@cret", [url])
    'pg://ann@db:5432/shop?password=***'
    """
    for word in words:
        if (start := word.find("://")) >= 0:
            for url in (word[start:], repr(word[start:])[1:-1]):
                text = text.replace(url, _IN_LOGIN.sub(r"\1***", _IN_OPTIONS.sub(r"\1***", url)))
    return text
