"""Search the documentation, rerank what is found, and save it if you agree."""

import argparse
import asyncio
import sys
from pathlib import Path

from plughost import ExecutionContext, PermissionType, PluginConfig, PluginError, PluginManager

HERE = Path(__file__).resolve().parent


async def ask(options):
    def confirm(request):
        if options.yes or not request.arguments["items"]:
            return True
        print(f"Save these to {options.notes}? [y/N] ", end="", flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    config = PluginConfig(custom={"docs": options.docs, "notes": options.notes})
    manager = PluginManager(
        [HERE / "plugins"], safe_mode=True, default_config=config, confirm=confirm
    )
    manager.grant_permission("search_docs", PermissionType.FILE_READ)
    manager.grant_permission("save_notes", PermissionType.FILE_WRITE)
    manager.on("plugin.executed", show_passages)
    async with manager:
        return await manager.execute_pipeline(
            ["search_docs", "rerank", "save_notes"],
            {"query": options.request},
            ExecutionContext(query=options.request),
        )


def show_passages(plugin, result):
    if plugin.name == "rerank":
        for passage in result:
            title = "".join(filter(str.isprintable, f"{passage['source']}: {passage['heading']}"))
            print(f"{passage['score']:.2f}  {title}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("request", help="what to look for, in plain words")
    parser.add_argument("--docs", default=HERE.parents[1] / "docs", help="a folder of .md pages")
    parser.add_argument("--notes", default="notes.jsonl", help="the file to add the passages to")
    parser.add_argument("--yes", action="store_true", help="save without asking")
    try:
        outcome = asyncio.run(ask(parser.parse_args()))
    except PluginError as error:
        sys.exit(error.message)
    print(outcome["message"])
    sys.exit(0 if outcome["success"] else 1)


if __name__ == "__main__":
    main()
