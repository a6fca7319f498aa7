"""`segment`."""

import re
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fuzzsweep.pipeline.cli.output import AsJson, check_folders_above, print_json

if TYPE_CHECKING:
    from fuzzsweep.datasets.io.raster import Raster
    from fuzzsweep.pipeline.segment.image import Segmentation


def _value(text: str) -> Any:
    """Read a parameter's value as YAML, as a sweep file would."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        raise ValueError(f"Cannot read the value {text!r}.") from error


def _params(settings: list[str]) -> dict[str, Any]:
    params = {}
    for each in settings:
        name, equals, value = each.partition("=")
        if not equals:
            raise ValueError(f"Write a parameter as NAME=VALUE, not {each!r}.")
        if name in params:
            raise ValueError(f"The parameter {name!r} is given twice.")
        params[name] = _value(value)
    return params


def _spacing(text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        return [float(each) for each in re.split(r"[,x\s]+", text.strip("[ ]"))]
    except ValueError as error:
        raise ValueError(f"Write the spacing as in 2,0.5,0.5, not {text!r}.") from error


def _write(
    image: "Raster",
    found: "Segmentation",
    labels: Path,
    overlay: Path | None,
    memberships: Path | None,
    field: Path | None,
) -> None:
    from fuzzsweep.datasets.io.output import Output
    from fuzzsweep.datasets.io.writers import write_output
    from fuzzsweep.datasets.preview import Preview

    grid = (image.axes, image.spacing, image.placement)
    region = found.labels if found.has_outside else None
    write_output(labels, Output("labels", found.labels, *grid, region))
    if memberships:
        write_output(memberships, Output("memberships", found.memberships, *grid, region))
    if field:
        write_output(field, Output("field", found.field, *grid, region))
    if overlay:
        case, shown = found.to_draw()
        write_output(overlay, Output("overlay", Preview(case, wide=True).overlaid(shown)))


def segment(
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", show_default=False)],
    out: Annotated[
        Path,
        typer.Option(
            "--out",
            "-o",
            help="The labels, as .png, .nii.gz, .tif, .ome.zarr, .mat or .npy; or a folder.",
        ),
    ],
    clusters: Annotated[
        int | None,
        typer.Option(
            "--clusters", "-k", min=1, metavar="K", help="Their number, unless the method finds it."
        ),
    ] = None,
    algorithm: Annotated[
        str | None, typer.Option("--algorithm", "-a", help="Any name that a sweep takes.")
    ] = None,
    param: Annotated[
        list[str] | None,
        typer.Option("--param", "-p", metavar="NAME=VALUE", help="For the algorithm."),
    ] = None,
    features: Annotated[str | None, typer.Option(help="pixels, lab, gabor or dinov2.")] = None,
    source: Annotated[
        list[Path] | None, typer.Option(help="An image to transfer from; may be repeated.")
    ] = None,
    source_clusters: Annotated[
        int | None, typer.Option(min=1, help="The regions in each source.")
    ] = None,
    prototypes: Annotated[
        list[Path] | None, typer.Option(help="A source saved as .npy; may be repeated.")
    ] = None,
    value_range: Annotated[
        tuple[float, float] | None, typer.Option("--range", help="The values of black and white.")
    ] = None,
    roi: Annotated[
        str | None, typer.Option(metavar="nonzero|FILE", help="The region to segment.")
    ] = None,
    axes: Annotated[
        str | None, typer.Option(help="As zyx or yxc, if the file does not say.")
    ] = None,
    spacing: Annotated[
        str | None, typer.Option(help="For each spatial axis, as 2,0.5,0.5.")
    ] = None,
    channel: Annotated[
        list[Path] | None, typer.Option(help="A further file on the same grid; may be repeated.")
    ] = None,
    variable: Annotated[str | None, typer.Option(help="The matrix in a MAT file.")] = None,
    overlay: Annotated[
        Path | None, typer.Option(help="Also write the regions over the picture, as .png.")
    ] = None,
    memberships: Annotated[
        Path | None, typer.Option(help="Also write the memberships, in any format but PNG.")
    ] = None,
    field: Annotated[
        Path | None, typer.Option(help="Also write the lighting's field, in any format but PNG.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    as_json: AsJson = False,
) -> None:
    """Segment pictures, scenes or volumes with one method, on all cores."""
    from fuzzsweep.datasets.io.writers import check_writable, suffix_like
    from fuzzsweep.pipeline.segment import targets
    from fuzzsweep.pipeline.segment.image import OpenImage
    from fuzzsweep.pipeline.segment.segmenter import Segmenter

    if channel and len(images) > 1:
        raise ValueError("--channel belongs to one image, but several are named.")
    region = [] if roi in (None, "nonzero") else [Path(str(roi)).expanduser()]
    inputs = [*images, *(channel or ()), *region, *(source or ()), *(prototypes or ())]
    targets.check_inputs(inputs)
    settings: dict[str, Any] = {"range": value_range, "roi": roi, "axes": axes}
    settings |= {"spacing": _spacing(spacing), "variable": variable}

    def suffix_for(image: Path) -> str:
        if image.suffix.lower() in (".png", ".jpg", ".jpeg"):  # opening these would decode them
            return ".png"
        raster = OpenImage.of(image, **settings).first
        return suffix_like(raster.placement, raster.shape)

    planned = list(
        zip(
            targets.targets(images, out, targets.LABELS, suffix_for),
            targets.targets(images, overlay, targets.OVERLAY, lambda image: ".png"),
            targets.targets(images, memberships, targets.FLOATS, suffix_for),
            targets.targets(images, field, targets.FLOATS, suffix_for),
            strict=True,
        )
    )
    written = [file for each in planned for file in each if file]
    for file in written:
        check_folders_above(file)
    targets.check_apart(inputs, written)
    segmenter = Segmenter(
        clusters,
        algorithm,
        _params(param or []),
        features=features and _value(features),
        sources=[OpenImage.of_source(each, **settings) for each in source or ()],
        source_clusters=source_clusters,
        prototypes=prototypes or (),
    )
    for image, (labels_file, overlay_file, memberships_file, field_file) in zip(
        images, planned, strict=True
    ):
        assert labels_file is not None
        opened = OpenImage.of(image, channels=channel or (), **settings)
        for file in filter(None, (labels_file, memberships_file, field_file)):
            check_writable(file, opened.first.shape)
        # Scratch files go beside the output, since the system's temporary folder may be in memory.
        scratch = next(filter(Path.is_dir, labels_file.absolute().parents))
        with (
            warnings.catch_warnings(record=True) as cautions,
            segmenter.segmenting(
                opened, seed, memberships=bool(memberships), field=bool(field), scratch=scratch
            ) as found,
        ):
            _write(opened.first, found, labels_file, overlay_file, memberships_file, field_file)
        if found.note:
            print(f"fuzzsweep: {image}: {found.note}", file=sys.stderr)
        del found
        for caution in dict.fromkeys(str(each.message) for each in cautions):
            print(f"fuzzsweep: {image}: {caution}", file=sys.stderr)
        if not as_json:
            print(f"{image} -> {labels_file}")
    if as_json:
        print_json({"written": list(map(str, written))})
