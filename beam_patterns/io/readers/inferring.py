"""What the formats share whose values are all text."""

import polars as pl

from beam_patterns._core.casting import Spelling
from beam_patterns.io.files import File
from beam_patterns.io.readers import spellings
from beam_patterns.io.readers.base import Found
from beam_patterns.io.readers.lines import LineReader
from beam_patterns.io.readers.spellings import TEXT, Forms


class InferringReader(LineReader):
    """Surveys the forms of each field's values, and gives it the type that they all allow."""

    ignores_case = True
    infers_types = True

    def surveys_quickly(self, file: File) -> bool:
        return False

    def settle(self, name: str, found: Found) -> Spelling:
        def forms_of(field: str) -> Forms:
            return {
                form: text for _, forms in reversed(found[field]) for form, text in forms.items()
            }

        return spellings.choose(name, found[name][0][0], forms_of(name), map(forms_of, found))

    def learn(self, fields: dict[str, Forms], cells: pl.DataFrame, delimiter: str = "\t") -> None:
        """Add the forms of `cells` to those of `fields`."""
        for column in cells:
            if TEXT not in (forms := fields.setdefault(column.name, {})):
                forms |= spellings.forms_in(column, delimiter, self.options)
