"""The `generate` command."""

import ast
from typing import Any

import beam_patterns as bp
from beam_patterns.errors import unknown_name
from beam_patterns.pipelines.command import Command, Option, pair
from beam_patterns.pipelines.job import Job


def build(job: Job) -> None:
    args = job.args
    if args.table and args.field:
        raise bp.PatternError("give either --table or --field")
    fields = {name: specification(text) for name, text in args.field}
    if len(fields) < len(args.field):
        raise bp.PatternError("each --field needs a name of its own")
    job.write(
        job.pipeline | bp.Generate(args.rows, fields or args.table or "users", seed=args.seed)
    )


def specification(text: str) -> Any:
    """What a call to a function of `bp.gen` gives. No other code is run.

    >>> specification("zipf(100, exponent=1.5).or_null(0.1)")
    zipf(100, 1.5).or_null(0.1)
    """
    try:
        return _value(ast.parse(text.strip(), mode="eval").body)
    except bp.PatternError:
        raise
    except (SyntaxError, TypeError, ValueError, AttributeError) as error:
        reason = f" ({error})" * isinstance(error, TypeError)
        raise bp.PatternError(
            f"--field takes a call such as zipf(100) or choice(['a', 'b']); got {text!r}{reason}"
        ) from None


def _value(node: ast.expr) -> Any:
    if not isinstance(node, ast.Call):
        return ast.literal_eval(node)
    kinds = [name for name in bp.gen.__all__ if name.islower()]
    match node.func:
        case ast.Attribute(value=field, attr="or_null"):
            function = _value(field).or_null
        case ast.Name(id=kind) if kind in kinds:
            function = getattr(bp.gen, kind)
        case other:
            raise unknown_name("specification", ast.unparse(other), kinds)
    named = {str(each.arg): _value(each.value) for each in node.keywords}
    return function(*map(_value, node.args), **named)


COMMAND = Command(
    "generate",
    "Make synthetic records: a site's users, posts or comments, or your own fields.",
    build,
    arguments=(),
    reads=False,
    options=[
        Option("--rows", "N", "how many records", int, default=1000),
        Option("--seed", "N", "the same seed gives the same records", int, default=0),
        Option(
            "--table", "NAME", "a ready table; else users", choices=["users", "posts", "comments"]
        ),
        Option(
            "--field",
            "NAME=SPEC",
            "a field of your own, from sequence, integers, uniform, normal,\n"
            "zipf, choice, dates, timestamps, template or text",
            pair,
            repeatable=True,
        ),
    ],
    examples=[
        "--table comments --rows 100000 -o comments.parquet",
        "--field 'id=sequence()' --field 'shop=zipf(50)' --field 'tip=uniform(0, 9).or_null(0.2)'",
    ],
)
