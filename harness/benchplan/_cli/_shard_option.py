"""The argument with which a subcommand that launches once chooses a shard."""

from __future__ import annotations

import argparse

from benchplan._base.errors import InputError
from benchplan._model.case import Case


def add_shard_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--shard", type=int, default=0, metavar="I", help="where the case has several; from 0"
    )


def chosen_shard(args: argparse.Namespace, case: Case) -> int:
    if not 0 <= args.shard < case.shards:
        counted = f"{case.shards} shard{'s' * (case.shards > 1)}"
        raise InputError(f"{case.id.name} has {counted}, counted from 0; correct --shard")
    return int(args.shard)
