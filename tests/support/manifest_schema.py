"""Writes the JSON Schema that is installed with the package, from the manifest's model."""

import json
from pathlib import Path

from dqlab.pipelines import manifest

if __name__ == "__main__":
    schema = json.dumps(manifest.Manifest.model_json_schema(), indent=1)
    Path(manifest.__file__).with_suffix(".schema.json").write_text(schema + "\n")
