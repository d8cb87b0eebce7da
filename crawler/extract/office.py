"""Word, PowerPoint and Excel files. Each library is loaded only when a file needs it."""

import re
from collections.abc import Iterable
from datetime import datetime, time
from io import BytesIO
from typing import Any
from zipfile import is_zipfile

from crawler.extract import file_name
from crawler.extract.document import BREAK, Document, Outline

_HEADING_STYLE = re.compile(r"heading (\d)|title", re.I)
_DEFAULT_TITLES = ("Word Document", "PowerPoint Presentation", "PowerPoint 演示文稿")


def read_docx(body: bytes, url: str, content_type: str) -> Document:
    import docx

    file = docx.Document(_package(body))
    levels = {
        style.style_id: min(6, max(1, int(found[1] or 1)))
        for style in file.styles
        if (found := _HEADING_STYLE.fullmatch(style.name or ""))
    }
    outline = Outline()
    # Every paragraph, in tables and text boxes too. A box is stored twice, once as a fallback.
    for paragraph in file.element.xpath(".//w:p[not(ancestor::*[local-name()='Fallback'])]"):
        runs = paragraph.xpath("w:r | *[not(self::w:del or self::w:r)]//w:r")
        text = "".join(run.text for run in runs)
        if paragraph.style in levels:
            outline.open(text, levels[paragraph.style])
        else:
            outline.add(text)
    return _document(outline, file.core_properties.title)


def read_pptx(body: bytes, url: str, content_type: str) -> Document:
    import pptx

    file = pptx.Presentation(_package(body))
    outline = Outline()
    for number, slide in enumerate(file.slides, 1):
        title = slide.shapes.title
        heading = title.text.strip() if title is not None else ""
        outline.open(heading, 1, label="" if heading else f"Slide {number}")
        _add_shapes(outline, (shape for shape in slide.shapes if shape != title))
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) is not None:
            outline.add(notes.text.replace("\n", BREAK))
    return _document(outline, file.core_properties.title)


def _add_shapes(outline: Outline, shapes: Iterable[Any]) -> None:
    for shape in shapes:
        if shape.has_text_frame:
            outline.add(shape.text_frame.text.replace("\n", BREAK))
        elif getattr(shape, "has_table", False):
            for row in shape.table.rows:
                outline.add(" ".join(cell.text for cell in row.cells))
        else:
            _add_shapes(outline, getattr(shape, "shapes", ()))


def read_xlsx(body: bytes, url: str, content_type: str) -> Document:
    import openpyxl

    file = openpyxl.load_workbook(_package(body), read_only=True, data_only=True)
    outline = Outline()
    for sheet in file.worksheets:
        if sheet.sheet_state == "visible":
            outline.open(sheet.title, 2)
            sheet.reset_dimensions()  # Some programs write a wrong size.
            for row in sheet.iter_rows(values_only=True):
                outline.add(" ".join(_cell_text(cell) for cell in row if cell is not None))
    # "Sheet1" would make a poor title.
    return _document(outline, file.properties.title or file_name(url))


def _cell_text(value: object) -> str:
    is_date = isinstance(value, datetime) and value.time() == time()
    return str(value)[:10] if is_date else str(value)


def _package(body: bytes) -> BytesIO:
    if not is_zipfile(stream := BytesIO(body)):
        raise ValueError("It is damaged, locked with a password, or in an older Office format")
    return stream


def _document(outline: Outline, title: str) -> Document:
    return Document(outline.fields("" if title in _DEFAULT_TITLES else title))
