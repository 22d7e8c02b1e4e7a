"""What a command builds its pipeline with: its arguments, input and output. Nothing here runs."""

import argparse
import contextlib
import functools
import os
import posixpath
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import beam_patterns as bp
from beam_patterns.io.database.address import Address, is_database_url
from beam_patterns.io.formats import Format, format_by_extension
from beam_patterns.pipelines.options import READ_SETTINGS
from beam_patterns.pipelines.parsing import Invocation

# Every command imports this module, and --help should not wait for Beam.
if TYPE_CHECKING:
    import apache_beam as beam

Records: TypeAlias = Any
"""A PCollection of records."""


class Job:
    """One use of a command.

    Args:
        invocation: The parsed command line.
        spool: A folder for the records that are bound for stdout.
        on_terminal: Whether those will be shown as a table.
        say: Shows a line of progress.

    Attributes:
        args: The command's arguments.
        runner: Its `options()` serve a command that drives pipelines of its own.
        counters: Such a command adds the counters of its pipelines here.
        id: What Dataflow calls the job, once it has been submitted there.
    """

    def __init__(
        self,
        invocation: Invocation,
        spool: str | None = None,
        on_terminal: bool = False,
        say: Callable[[object], object] = lambda line: None,
    ) -> None:
        from beam_patterns.pipelines.runners import Runner

        self.command = invocation.command
        self.args: argparse.Namespace = invocation.args
        self.runner = Runner(invocation.beam_flags)
        self.counters = bp.Counters()
        self.id: str | None = None
        self.say = say
        self._spool = spool
        self._on_terminal = on_terminal
        self._rejects: list[Records] = []
        self._appending: list[beam.Pipeline] = []

    @functools.cached_property
    def pipeline(self) -> "beam.Pipeline":
        return self.runner.new_pipeline()

    @property
    def pipeline_so_far(self) -> "beam.Pipeline | None":
        """The pipeline, if the command has begun one."""
        return vars(self).get("pipeline")

    @property
    def prints(self) -> bool:
        """Whether the results are bound for stdout."""
        return self.command.output == "records" and self.args.output in (None, "-")

    @property
    def work_dir(self) -> str:
        """`--work-dir`, or else a place that the workers can write and a second run will find."""
        if self.args.work_dir is not None:
            return str(self.args.work_dir)
        output = self.args.output
        if is_database_url(output) and (address := Address.of(output)).is_sqlite:
            output = address.place
        is_path = not self.prints and ("://" not in output or output.startswith("gs://"))
        folder, name = posixpath.split(str(output if is_path else self._spool).rstrip("/"))
        return posixpath.join(folder, f".{name}.work")

    def build(self) -> "beam.Pipeline | None":
        """The command's pipeline, ready to run; None if it drove all its pipelines itself."""
        runner = self.runner
        if self.command.drives and runner.only_submits:
            raise bp.PatternError(
                f"{self.command.name} runs several pipelines and waits for each, "
                "so it cannot be a template or be left to run alone"
            )
        if self.prints and (runner.only_submits or not runner.shares_our_disk or not self._spool):
            raise bp.PatternError(
                f"results cannot reach stdout from {runner.name}; "
                "give -o a path that its workers can write"
            )
        self._require_paths()
        if runner.is_dataflow:
            from beam_patterns.pipelines import dataflow

            dataflow.check(runner.options())
        try:
            self.command.build(self)
            if self._rejects:
                self._write_rejects()
        except BaseException:
            with contextlib.suppress(Exception):  # this must not hide the first error
                for pipeline in self._appending:
                    bp.discard_unfinished(pipeline)
            raise
        finally:
            if self.command.drives and self.args.work_dir is None:
                with contextlib.suppress(OSError):  # it holds a checkpoint
                    os.rmdir(self.work_dir)
        return self.pipeline_so_far

    def read(
        self, paths: str | Sequence[str] | None = None, label: str = "Read", **defaults: Any
    ) -> Records:
        """The records of `paths`, or of the inputs. Flags override `defaults` for `bp.Read`."""
        paths = self.args.inputs if paths is None else paths
        records = self.pipeline | label >> self._reader(paths, **defaults)
        if isinstance(records, tuple):
            records, rejects = records
            self.reject(rejects)
        return records

    def source(self, **defaults: Any) -> "beam.PTransform[Any, Any]":
        """What `read` applies, for a command that drives pipelines of its own."""
        from beam_patterns.pipelines.source import Source

        read = self._reader(self.args.inputs, **defaults)
        has_rejects = self.args.rejects is not None and isinstance(read, bp.Read)
        return Source(read, self._rejects_writer()) if has_rejects else read

    def reading(self, paths: str | Sequence[str] | None = None, **defaults: Any) -> dict[str, Any]:
        """The arguments of `bp.Read` that the flags ask for, over `defaults`."""
        names = [option.key for option in READ_SETTINGS]
        given = {name: value for name in names if (value := vars(self.args)[name]) is not None}
        types = defaults.get("types", {}) | self._types_for(paths)
        return defaults | given | {"types": types, "rejects": self.args.rejects is not None}

    def reject(self, rejects: Records) -> None:
        """Send these records to `--rejects`."""
        self._rejects.append(rejects)

    def write(
        self,
        records: Records,
        order_by: Any = None,
        *,
        table_order: str | Sequence[str] | None = None,
    ) -> None:
        """Send the results to `-o` or to stdout.

        Args:
            records: The results.
            order_by: Their order wherever they go, as `bp.Write` takes it.
            table_order: An order for a terminal alone, which shows only the first records.
        """
        args = self.args
        path, format = args.output, args.output_format
        if is_database_url(path):
            if format or args.compression or args.escape_formulas:
                raise bp.PatternError("a table has no format, compression or formulas to escape")
            how = {"append": args.append, "overwrite": args.overwrite, "order_by": order_by}
            records | "Write" >> bp.WriteToDatabase(path, **how)
            self._appending += [records.pipeline] * args.append
            return
        if args.append:
            raise bp.PatternError("--append is for a database; files are written whole")
        if self.prints:
            if format not in (None, "jsonl") or args.compression:
                raise bp.PatternError("stdout takes plain JSON Lines; for the rest, give -o a path")
            path, format = self._spool, "jsonl"
            order_by = order_by or (table_order if self._on_terminal else None)
        records | "Write" >> bp.Write(
            path,
            format=format,
            order_by=order_by,
            overwrite=args.overwrite,
            compression=args.compression,
            escape_formulas=args.escape_formulas,
        )

    def _reader(self, paths: str | Sequence[str], **defaults: Any) -> Any:
        settings = self.reading(paths, **defaults)
        listed = [paths] if isinstance(paths, str) else paths
        if not any(map(is_database_url, listed)):
            return bp.Read(paths, **settings)
        if len(listed) > 1:
            raise bp.PatternError("a database must be the only INPUT; unite tables in a ?query=")
        read = bp.ReadFromDatabase(listed[0], types=settings["types"])
        return read if settings.get("where") is None else read | bp.Filter(settings["where"])

    def _require_paths(self) -> None:
        """Refuse a database URL where only a file or a folder will do."""
        args = vars(self.args)
        names = ["rejects", "orphans", "counters", "filter", "work_dir"]
        names += ["output"] * (self.command.output != "records")
        names += ["left", "right"] * (args.get("strategy") == "composite")
        for name in names:
            if is_database_url(args.get(name)):
                raise bp.PatternError(f"{self.command.name} needs a path as {name}, not a database")

    def _types_for(self, paths: str | Sequence[str] | None) -> dict[str, str]:
        """What `--type` says of one input. `right:zip=str` speaks of the argument `right` alone."""
        inputs = {each.name: vars(self.args)[each.name] for each in self.command.arguments}
        types = {}
        for field, wanted in self.args.type:
            side, _, own_field = field.partition(":")
            if side not in inputs or not own_field:
                types[field] = wanted
            elif inputs[side] == paths:
                types[own_field] = wanted
        return types

    def _write_rejects(self) -> None:
        import apache_beam as beam

        rejects = self._rejects | "Gather rejects" >> beam.Flatten()
        rejects | "Write rejects" >> self._rejects_writer()

    def _rejects_writer(self) -> "bp.Write":
        path = self.args.rejects
        format = "jsonl" if format_by_extension(path) in (None, Format.TEXT) else None
        return bp.Write(path, format=format, overwrite=self.args.overwrite)
