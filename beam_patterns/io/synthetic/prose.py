"""English sentences, as on a site about home and garden."""

import numpy as np
import polars as pl

from beam_patterns.io.synthetic.draws import Draws, Integers

# A sentence takes one phrase from each list. Earlier phrases are more common.
_PHRASES = [
    "I think|It seems that|In my experience|Last week I found that|Everyone says that|Sadly,|"
    "To my surprise,|The manual claims that|After a year I know that|Luckily,|A neighbour told me",
    "the|my|this|our|your|every",
    "old|new|small|cheap|wooden|heavy|blue|second|rusty|borrowed|narrow|quiet|folding|antique",
    "bicycle|kettle|ladder|fence|oven|lamp|table|radio|greenhouse|drill|window|boat|piano|clock|"
    "wheelbarrow|camera|heater|tent|bookshelf|pump|gate|stove|bench|telescope|loom|chimney",
    "works well|needs repair|makes a noise|looks better|lasts longer|gets too hot|falls apart|"
    "stays dry|costs less|starts to smell|is hard to move|saves time|loses its colour",
    "in winter|after rain|at night|with a little oil|in the sun|on weekends|near the sea|"
    "without a cover|in the cellar|once it is clean|during a storm|by the end of spring",
]


def paragraphs(draws: Draws, lengths: Integers) -> pl.Series:
    """For each row, as many sentences as `lengths` says."""
    sentences = []
    for at in range(lengths.max(initial=1)):
        is_needed = lengths > at
        made = _sentences(draws.only(is_needed).branch(at))
        places = pl.Series(np.cumsum(is_needed) - 1).set(pl.Series(~is_needed), None)
        sentences.append(made.gather(places))
    return pl.select(pl.concat_str(sentences, separator=" ", ignore_nulls=True)).to_series()


def _sentences(draws: Draws) -> pl.Series:
    chosen = []
    for at, listed in enumerate(_PHRASES):
        phrases = pl.Series(listed.split("|"))
        # Squaring crowds the fractions towards 0.
        ranks = draws.branch(at).fractions() ** 2 * len(phrases)
        chosen.append(phrases.gather(ranks.astype(np.int64)))
    return pl.select(pl.concat_str(chosen, separator=" ") + ".").to_series()
