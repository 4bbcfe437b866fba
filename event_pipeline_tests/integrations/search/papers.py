"""Real documents, made by the libraries that write them."""

import io

import docx
import pptx
from fpdf import FPDF
from PIL import Image

TABLE = "documents.passages"
PAYING = "Invoices must be settled within thirty days of receipt, by bank transfer."
FIRE = "When flames or smoke appear, staff leave by the nearest exit and gather outside."
PETS = "Dogs and cats are welcome in every room, provided they stay on a lead."


def pdf(*pages, password=None, scale=12):
    """A page is its text, None for a scan, or a list of texts and (bookmarked heading,) tuples."""
    made = FPDF()
    made.set_font("helvetica", size=scale)
    if password:
        made.set_encryption(owner_password="owner", user_password=password)
    for page in pages:
        made.add_page()
        for part in page if isinstance(page, list) else [page]:
            if part is None:
                made.image(Image.new("L", (60, 60), 128))
                continue
            if isinstance(part, tuple):
                made.start_section(part := part[0])
            made.multi_cell(0, 8, part, new_x="LMARGIN", new_y="NEXT")
    return bytes(made.output())


def word(**sections):
    made = docx.Document()
    for heading, content in sections.items():
        made.add_heading(heading)
        if isinstance(content, str):
            made.add_paragraph(content)
        else:
            _fill(made.add_table(len(content), len(content[0])), content)
    return saved(made)


def deck(**slides):
    made = pptx.Presentation()
    for title, content in slides.items():
        slide = made.slides.add_slide(made.slide_layouts[1])
        slide.shapes.title.text = title
        if isinstance(content, str):
            slide.placeholders[1].text = content
        else:
            _fill(slide.shapes.add_table(len(content), len(content[0]), 0, 0, 10**6, 10**6).table, content)
    return saved(made)


def saved(made):
    made.save(out := io.BytesIO())
    return out.getvalue()


def _fill(table, rows):
    for row, cells in enumerate(rows):
        for column, text in enumerate(cells):
            table.cell(row, column).text = text
