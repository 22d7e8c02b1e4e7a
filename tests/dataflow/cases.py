"""What to type after each command's name. A new command fails the tests until it is here."""

import shlex

from beam_patterns.pipelines.cli import commands
from tests.pipelines.gs import upload

COMMANDS = {command.name: command for command in commands() if not command.drives}
_TYPED = {
    "wordcount": "{table} --field city --lowercase -o {out}",
    "summarize": "{table} --by city --agg count --agg median:total -o {out} --rejects {side}",
    "index": "{table} --id id --text city -o {out}",
    "collate": "{table} --by city --order-by total -o {out}",
    "count": "{table} --by city",
    "weather": "{text} -o {out}",
    "filter": "{table} --where 'total > 100' -o {out}",
    "grep": "be {text} -o {out}",
    "sample": "{table} -n 1 --seed 0 -o {out}",
    "bloom build": "{table} --by id -o {bloom}",
    "bloom filter": "{table} --by id --filter {bloom} --confirm {table} -o {out}",
    "top": "{table} -n 1 --by total -o {out}",
    "distinct": "{table} --by city -o {out}",
    "nest": "{table} {table} --on id --orphans {side} -o {out}",
    "partition": "{table} --by city -o {out}",
    "bin": "{table} --bin 'large=total > 100' --bin 'first=id in (1, 2)' -o {out}",
    "sort": "{table} --by city,total:desc -o {out}",
    "shuffle": "{table} --seed 0 -o {out}",
    "join": "{table} {table} --on id -o {out}",
    "bucket": "{table} --by id -o {out}",
    "cross": "{table} {table} -o {out}",
    "merge": "{table} --by city --value total -o {out}",
    "pi": "--samples 1000 -o {out}",
    "generate": "--rows 5 --table posts -o {out}",
    "convert": "{table} {text} --format text -o {out}",
}
_FILES = {
    "table": "orders.csv",
    "text": "lines.txt",
    "bloom": "ids.bloom",
    "out": "out/",
    "side": "side.jsonl",
}


def words_for(name, folder):
    paths = {key: f"{folder}/{file}" for key, file in _FILES.items()}
    return [*name.split(), *shlex.split(_TYPED[name].format(**paths))]


def upload_inputs(folder):
    upload(f"{folder}/orders.csv", "id,city,total\n1,Oslo,250\n2,Rome,40\n")
    upload(f"{folder}/lines.txt", "to be\n")
