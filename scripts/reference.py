"""Writes what derives from the operations: the Python client's methods, and the reference tables in docs/.

A table lies between `<!-- reference: NAME -->` and `<!-- end -->`. With --check, nothing is written, and a stale
file is an error.
"""

import re
import sys
from pathlib import Path

from imessage_hub.cli.derived import binding_of
from imessage_hub.mcp.tools import GUIDE_SUMMARY, GUIDE_TOOL, tools
from imessage_hub.operations import catalog
from imessage_hub.operations.parameter import REQUIRED
from imessage_hub.rest.api import endpoints

ROOT = Path(__file__).parent.parent


def module_of(operation):
    return operation.function.__module__.rpartition(".")[2]


def client_methods():
    listed = list(catalog.operations())
    modules = sorted({module_of(operation) for operation in listed})
    # A method may have the name of a module, so the modules are imported under other names.
    return "\n".join(
        [
            '"""Written by scripts/reference.py from the operations. Run `make reference` after adding one."""',
            "",
            "from imessage_hub.client.method import Method, Transport",
            *(f"from imessage_hub.operations import {module} as _{module}" for module in modules),
            "",
            "",
            "class Methods(Transport):",
            *(f"    {one.name} = Method(_{module_of(one)}.{one.name})" for one in listed),
            "",
        ]
    )


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *([cell.replace("|", "\\|") for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def described(parameter, name):
    default = parameter.default
    notes = ["required"] if default is REQUIRED else [str(default).lower()] if default and default != "{}" else []
    notes += [f"at most {parameter.most:,}"] if parameter.most else []
    return f"`{name}`" + (f" ({', '.join(notes)})" if notes else "")


def listed(parameters, spell=lambda parameter: parameter.name):
    return ", ".join(described(parameter, spell(parameter)) for parameter in parameters)


def tool_table():
    rows = [
        (f"`{name}`", tool.operation.summary, listed(tool.binding.parameters)) for name, tool in tools("json").items()
    ]
    return table(["Tool", "Does", "Arguments, with their defaults"], [*rows, (f"`{GUIDE_TOOL}`", GUIDE_SUMMARY, "")])


def route_table():
    rows = [
        (f"`{one.method} {one.path}`", one.summary, listed([*one.query.parameters, *one.headers]))
        for one in endpoints()
    ]
    return table(["Route", "Does", "Query and headers, with their defaults"], rows)


def command_table():
    def usage(operation, parameters):
        places = [
            one.name.upper() if one.default is REQUIRED else f"[{one.name.upper()}]"
            for one in parameters
            if one.is_positional
        ]
        return f"`{' '.join((operation.command, *places))}`"

    def flag(parameter):
        return "`/`".join(
            [*(alias for alias in parameter.aliases if alias[1] != "-"), f"--{parameter.name.replace('_', '-')}"]
        )

    rows = []
    for operation in filter(lambda one: one.command, catalog.operations()):
        parameters = [one for one in binding_of(operation).parameters if one.key != "json"]
        options = [one for one in parameters if not one.is_positional or one.aliases]
        rows.append((usage(operation, parameters), operation.summary, listed(options, flag)))
    return table(["Command", "Does", "Options, with their defaults"], rows)


def method_table(*, of_owner):
    def row(operation):
        offered = [one for one in operation.parameters if not one.about.is_internal]
        call = f"`{operation.name}({', '.join(one.key for one in offered if one.is_positional)})`"
        returns = operation.returns.__name__ if isinstance(operation.returns, type) else str(operation.returns)
        keywords = listed([one for one in offered if not one.is_positional], lambda parameter: parameter.key)
        return call, operation.summary, keywords, f"`{re.sub(r'([a-z_]+[.])+', '', returns)}`"

    chosen = [one for one in catalog.operations() if (one.offer.needs == "owner") == of_owner]
    return table(["Method", "Does", "Keywords, with their defaults", "Returns"], map(row, chosen))


TABLES = {
    "tools": tool_table,
    "routes": route_table,
    "commands": command_table,
    "methods": lambda: method_table(of_owner=False),
    "owner's methods": lambda: method_table(of_owner=True),
}


def generated():
    yield ROOT / "src/imessage_hub/client/methods.py", client_methods()
    for page in sorted((ROOT / "docs").glob("*.md")):
        marked = r"(<!-- reference: (.+?) -->\n).*?(<!-- end -->)"
        yield (
            page,
            re.sub(marked, lambda found: f"{found[1]}{TABLES[found[2]]()}\n{found[3]}", page.read_text(), flags=re.S),
        )


if __name__ == "__main__":
    stale = {path: text for path, text in generated() if not path.exists() or path.read_text() != text}
    if stale and "--check" in sys.argv:
        sys.exit(f"Stale: {', '.join(str(path.relative_to(ROOT)) for path in stale)}. Run `make reference`.")
    for path, text in stale.items():
        path.write_text(text)
