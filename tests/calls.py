"""Reading a test file for the calls that it makes, to find options that no test passes."""

import ast
from pathlib import Path


def calls_in(file):
    """Each call, as the name called, its arguments' leading text, and its keywords.

    `run("import", log, f"--port={port}", check=True)` gives
    `("run", ["import", "--port="], ["check"])`.
    """
    for node in ast.walk(ast.parse(Path(file).read_text())):
        if not isinstance(node, ast.Call):
            continue
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
        texts = []
        for argument in node.args:
            if isinstance(argument, ast.JoinedStr):
                argument = argument.values[0]
            if isinstance(argument, ast.Constant) and isinstance(argument.value, str):
                texts.append(argument.value)
        yield name, texts, [keyword.arg for keyword in node.keywords]
