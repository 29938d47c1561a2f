"""Tables for LaTeX papers. They need the `booktabs` package."""

from collections.abc import Sequence

_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},  # After \\ they would start an option.
        **dict.fromkeys(map(chr, range(32)), " "),
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "\N{EN DASH}": "--",
    }
)


def escape(text: str) -> str:
    return text.translate(_ESCAPES)


def latex_table(
    title: str, header: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[bool]
) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(escape, cells)) + r" \\"

    alignment = "".join("r" if is_number else "l" for is_number in numeric)
    lines = [
        f"% {escape(title)}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        line(header),
        r"\midrule",
    ]
    return "\n".join([*lines, *map(line, rows), r"\bottomrule", r"\end{tabular}", ""])
