"""Writes the JSON Schema that is installed with the package, from the manifest's model."""

import json
from pathlib import Path

from dqlab.pipelines import manifest


def laid_out(value, depth=0):
    """A line for each field."""
    if not isinstance(value, dict) or (depth % 2 == 0 and "properties" not in value):
        return json.dumps(value)
    pad = " " * depth
    lines = (f"{pad} {json.dumps(key)}: {laid_out(item, depth + 1)}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{pad}}}"


if __name__ == "__main__":
    schema = laid_out(manifest.Manifest.model_json_schema())
    Path(manifest.__file__).with_suffix(".schema.json").write_text(schema + "\n")
