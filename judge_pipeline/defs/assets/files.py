"""The source assets: the files that people and tools put into a project."""

from collections.abc import Sequence

import dagster as dg

OwnAsset = dg.AssetKey | dg.AssetsDefinition | dg.AssetSpec | str

DESCRIPTIONS = {
    "trace_files": "The exports in traces/, and the sources in pipeline.yaml.",
    "verdict_files": "The verdicts that another tool recorded, in verdicts/.",
    "label_files": "The sheets that people filled in, and the files in labels/.",
}

SOURCES = [dg.AssetSpec(name, description=text, group_name="files") for name, text in DESCRIPTIONS.items()]


def after(source: dg.AssetSpec, own_assets: Sequence[OwnAsset]) -> dg.AssetsDefinition:
    """Put the user's assets before a source. Dagster keeps no order through a mere spec, so it gets an empty step."""

    @dg.multi_asset(name=source.key.to_python_identifier(), specs=[source.merge_attributes(deps=own_assets)])
    def files_are_written() -> None:
        return None

    return files_are_written
