"""The Beam coder that stores values as Avro."""

import copy
from collections.abc import Callable
from io import BytesIO
from typing import Any, TypeVar, is_typeddict

import apache_beam as beam
from apache_beam.coders import coder_impl, typecoders
from fastavro import schemaless_reader, schemaless_writer

from beam_patterns.errors import PatternError
from beam_patterns.serialization import determinism
from beam_patterns.serialization.decoding import Decoders
from beam_patterns.serialization.derive import schema_of
from beam_patterns.serialization.encoding import Encoders
from beam_patterns.serialization.scalars import Misfit
from beam_patterns.serialization.schemas import Schema, parse, portable, resolve

_Class = TypeVar("_Class", bound=type)


class AvroCoder(beam.coders.coders.FastCoder):
    """Stores values in Avro's binary encoding, with no header and no field names.

    Built from a type, it takes and returns instances of that type. Built from a schema, it takes
    and returns plain values, with a dict for a record. A value that does not fit is a PatternError
    that names the field: nothing is truncated, wrapped or dropped.

    Args:
        type_or_schema: A dataclass, NamedTuple, TypedDict, enum, scalar or generic alias such as
            `list[int]`; or an Avro schema, as a dict, a list or JSON text.

    Example:
        >>> from typing import NamedTuple
        >>> class Reading(NamedTuple):
        ...     station: str
        ...     temp: int
        >>> coder = bp.AvroCoder(Reading)
        >>> coder.encode(Reading("Oslo", -11))
        b'\\x08Oslo\\x15'
        >>> coder.decode(b"\\x08Oslo\\x15")
        Reading(station='Oslo', temp=-11)
        >>> coder.encode(Reading("Oslo", 1.9))
        Traceback (most recent call last):
        beam_patterns.errors.PatternError: Reading.temp: expected an int, got float 1.9

    To have Beam choose this coder for a class by itself, use `avro_record`.
    """

    encode: Callable[[Any], bytes]
    decode: Callable[[bytes], Any]

    def __init__(self, type_or_schema: Any) -> None:
        self._schema = schema_of(type_or_schema)
        self._hint = Any if isinstance(type_or_schema, str | dict | list) else type_or_schema
        self._canonical = False
        self._name = resolve(parse(self._schema)[0], {}).get("name", "value")

    @property
    def schema(self) -> Schema:
        """The Avro schema, as JSON values that any Avro library accepts."""
        return portable(self._schema)

    def is_deterministic(self) -> bool:
        """Whether equal values get equal bytes as it is. See also `as_deterministic_coder`."""
        parsed = parse(self._schema)
        if any(determinism.obstacles(*parsed)):
            return False
        return self._canonical or not determinism.has_equal_forms(*parsed)

    def as_deterministic_coder(
        self, step_label: str, error_message: str | None = None
    ) -> "AvroCoder":
        """The coder that Beam uses for keys: it sorts maps and sets, and has one zero and NaN."""
        for path, reason in determinism.obstacles(*parse(self._schema)):
            raise PatternError(
                f"{self._name}{path} cannot be part of a key in {step_label!r}: {reason}"
            )
        if self.is_deterministic():
            return self
        canonical = copy.copy(self)
        canonical._canonical = True
        return canonical

    def to_type_hint(self) -> Any:
        return self._hint

    @classmethod
    def from_type_hint(cls, typehint: Any, registry: Any) -> Any:
        if isinstance(typehint, str):
            raise PatternError(f"{typehint} is defined in __main__: register it with avro_record")
        return AvroCoder(typehint)

    def _create_impl(self) -> coder_impl.CoderImpl:
        schema, named = parse(self._schema)
        to_datum = Encoders(named, self._canonical).compile(schema)
        from_datum = Decoders(named).compile(schema)
        name = self._name

        def encode(value: Any) -> bytes:
            buffer = BytesIO()
            try:
                schemaless_writer(buffer, schema, to_datum(value))
            except Misfit as misfit:
                raise PatternError(f"{name}{misfit.path}: {misfit.reason}") from None
            return buffer.getvalue()

        def decode(encoded: bytes) -> Any:
            buffer = BytesIO(encoded)
            try:
                datum = schemaless_reader(buffer, schema, None, return_named_type=True)
            except (EOFError, IndexError, OverflowError, ValueError) as error:
                raise PatternError(f"the bytes are not an Avro {name}: {error!r}") from None
            if buffer.tell() != len(encoded):
                raise PatternError(f"the bytes are not an Avro {name}: some are left over")
            return from_datum(datum) if from_datum else datum

        return coder_impl.CallbackCoderImpl(encode, decode, lambda value: len(encode(value)))

    def __repr__(self) -> str:
        return f"AvroCoder[{self._name}]"


def avro_record(cls: _Class) -> _Class:
    """Makes Beam store a dataclass, NamedTuple or enum as Avro wherever it knows the type.

    The class is returned unchanged. A field that Avro cannot hold is refused here, not in the job.

    Example:
        >>> from dataclasses import dataclass
        >>> @bp.avro_record
        ... @dataclass(frozen=True)
        ... class Station:
        ...     name: str
        ...     height: int | None = None
        >>> beam.coders.registry.get_coder(Station)
        AvroCoder[Station]
    """
    if is_typeddict(cls):
        raise PatternError(
            f"Beam takes the TypedDict {cls.__name__} for any dict and would never choose its "
            "coder: make it a NamedTuple or a dataclass"
        )
    coder = AvroCoder(cls)

    # The registry takes only a coder class, and tells it no more than the name of a type that is
    # defined in __main__. So each type gets a class that already holds its coder.
    class RegisteredAvroCoder(AvroCoder):
        @classmethod
        def from_type_hint(cls, typehint: Any, registry: Any) -> Any:
            return coder

    typecoders.registry.register_coder(cls, RegisteredAvroCoder)
    return cls
