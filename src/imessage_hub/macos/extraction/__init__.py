"""The text in a file, and pictures of its pages and frames. The modules here run only in the child process."""

from imessage_hub.core.model import FileText

NO_OCR = "Reading the words in pictures and scans needs tesseract. Install it (apt install tesseract-ocr) and restart."
MAX_CHARACTERS = 1_000_000


class Reading:
    """The reading of one file. A reader notes in `result` what it learns besides the text, such as what it left out."""

    def __init__(self, ocr: str) -> None:
        self.ocr = ocr
        """`vision`, the path of tesseract, or empty if nothing can read pictures."""
        self.result = FileText("", "file")

    def leave_out(self, sentence: str) -> None:
        said = self.result.left_out or ""
        if sentence not in said:
            self.result.left_out = f"{said} {sentence}".strip()
