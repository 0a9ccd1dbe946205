"""Prints 200 PDF forms, each after a line with its length."""

import random
import sys
import zlib

r = random.Random(41)
WORDS = ["".join(r.choices("etaoinshrdlucmfw", k=r.randint(2, 10))) for _ in range(2000)]


def words(low, high):
    return " ".join(r.choices(WORDS, k=r.randint(low, high)))


def references(numbers):
    return "[" + " ".join(f"{number} 0 R" for number in numbers) + "]"


class Form:
    """Objects 1 and 2 are the catalogue and the page tree."""

    def __init__(self):
        self.objects = [b"", b""]
        self.fields = []
        self.fonts = " ".join(self.font(number) for number in range(r.randint(1, 4)))
        count = min(1 + int(r.lognormvariate(1, 0.8)), 30)
        pages = [self.page() for _ in range(count)]
        self.objects[0] = (
            f"<< /Type /Catalog /Pages 2 0 R /AcroForm << /Fields {references(self.fields)}"
            f" /DA (/F0 10 Tf 0 g) /DR << /Font << {self.fonts} >> >> >> >>"
        ).encode()
        self.objects[1] = f"<< /Type /Pages /Count {count} /Kids {references(pages)} >>".encode()

    def add(self, text, tail=b""):
        self.objects.append(text.encode() + tail)
        return len(self.objects)

    def stream(self, entries, data):
        head = f"<< {entries} /Length {len(data)} >>\nstream\n"
        return self.add(head, data + b"\nendstream")

    def font(self, number):
        widths = " ".join(str(r.randint(220, 950)) for _ in range(32, 127))
        font = self.add(
            f"<< /Type /Font /Subtype /Type1 /BaseFont /{r.choice(WORDS)} /FirstChar 32"
            f" /LastChar 126 /Widths [{widths}] /Encoding /WinAnsiEncoding >>"
        )
        return f"/F{number} {font} 0 R"

    def field(self):
        x, y = r.randrange(50, 350), r.randrange(50, 750)
        field = self.add(
            f"<< /Type /Annot /Subtype /Widget /FT /Tx /F 4 /T (field{len(self.fields)})"
            f" /TU ({words(1, 12)}) /Rect [{x} {y} {x + r.randrange(60, 200)} {y + 16}] >>"
        )
        self.fields.append(field)
        return field

    def page(self):
        lines = "\n".join(f"({words(4, 14)}) '" for _ in range(r.randint(10, 55)))
        text = f"BT /F0 10 Tf 13 TL 50 790 Td\n{lines}\nET\n"
        images = ""
        if r.random() < 0.2:
            width, height = r.randint(60, 300), r.randint(30, 150)
            image = self.stream(
                f"/Subtype /Image /Width {width} /Height {height} /BitsPerComponent 8"
                " /ColorSpace /DeviceGray /Filter /FlateDecode",
                zlib.compress(r.randbytes(width * height)),
            )
            images = f"/XObject << /Im0 {image} 0 R >>"
            text += f"q {width} 0 0 {height} 50 50 cm /Im0 Do Q\n"
        contents = self.stream("/Filter /FlateDecode", zlib.compress(text.encode()))
        fields = [self.field() for _ in range(r.randint(1, 8))]
        return self.add(
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents {contents} 0 R"
            f" /Resources << /Font << {self.fonts} >> {images} >> /Annots {references(fields)} >>"
        )

    def __bytes__(self):
        size = len(self.objects) + 1
        body = b"%PDF-1.4\n"
        table = b"xref\n0 %d\n0000000000 65535 f \n" % size
        for number, text in enumerate(self.objects, 1):
            table += b"%010d 00000 n \n" % len(body)
            body += b"%d 0 obj\n%s\nendobj\n" % (number, text)
        trailer = b"trailer\n<< /Size %d /Root 1 0 R >>\nstartxref\n%d\n" % (size, len(body))
        return body + table + trailer + b"%%EOF\n"


for _ in range(200):
    form = bytes(Form())
    sys.stdout.buffer.write(b"%d\n%s" % (len(form), form))
