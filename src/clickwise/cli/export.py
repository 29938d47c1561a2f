"""`clickwise export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from clickwise.cli import options
from clickwise.cli.output import note, print_table
from clickwise.errors import UserError, import_extra


def export(folder: options.ModelFolder, out: Annotated[Path, Option(help="The ONNX file to write.")]) -> None:
    """Write a model as one ONNX file that takes raw values."""
    for module in ("onnx", "onnxruntime", "onnxscript"):
        import_extra(module, "export")
    from clickwise.pipeline.folder import files_of
    from clickwise.pipeline.model import load
    from clickwise.serving.export import CHECKED_ROWS, export_onnx

    model = load(folder)
    if out.is_dir():
        raise UserError(f"{out} is a folder. --out names the ONNX file to write.")
    if out.exists() and (out.suffix.lower() != ".onnx" or any(map(out.samefile, files_of(folder)))):
        raise UserError(
            f"{out} exists and is not an .onnx file, so it is not replaced. Choose another --out."
        )
    exported = export_onnx(model, out)
    rows = ([i.name, i.type, f"[{', '.join(map(str, i.shape))}]", i.meaning] for i in exported.inputs)
    print_table(["input", "type", "shape", "supply"], rows)
    note(
        f"Wrote {out}, with the output '{exported.output}'. On {CHECKED_ROWS} generated rows, ONNX Runtime "
        f"differs from the model by at most {exported.difference:.1e}."
    )
