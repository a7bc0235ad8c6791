"""`dendroflow explain`."""

from argparse import ArgumentParser, Namespace

from dendroflow.cli.chosen_result import add_result, chosen_result
from dendroflow.cli.options import count


def add_options(parser: ArgumentParser) -> None:
    add_result(parser)
    add = parser.add_argument
    add("id", metavar="ROW_ID", help="The row's ID, or in a table without IDs its number from 1.")
    add("--nights", type=count, default=7, metavar="N", help="How many earlier ones. Default: 7.")
    add("--json", action="store_true", help="Print it as JSON.")


def run(options: Namespace) -> int:
    explanation = chosen_result(options).explain(options.id, options.nights)
    print(explanation.model_dump_json(indent=1) if options.json else explanation)
    return 0
