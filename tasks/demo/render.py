"""Draw the demo's images and write its samples: `python tasks/demo/render.py`. Every name in them is invented."""

import json
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

HERE = Path(__file__).parent
INK, GREY, BLUE, RED = "#1c2330", "#667085", "#1f63d6", "#d22b20"
Drawn = tuple[Image.Image, str, dict[str, Any]]
"""An image, its instruction and its target."""


class Canvas:
    def __init__(self, width: int, height: int, colour: str = "white") -> None:
        self.image = Image.new("RGB", (width, height), colour)
        self.draw = ImageDraw.Draw(self.image)

    def text(self, x: float, y: float, words: str, size: int, colour: str = INK, anchor: str = "lm") -> None:
        self.draw.text((x, y), words, colour, ImageFont.load_default(size), anchor)

    def box(self, edges: tuple[float, ...], fill: str | None, outline: str | None = None, radius: int = 12) -> None:
        self.draw.rounded_rectangle(edges, radius, fill, outline, 3)


def sign_in(app: str, user: str, button: str) -> Drawn:
    page = Canvas(480, 640, "#f2f4f8")
    page.box((0, 0, 480, 110), BLUE, radius=0)
    page.text(240, 55, app, 44, "white", "mm")
    for top, name, value in ((190, "Username", user), (330, "Password", "* * * * * *")):
        page.text(40, top - 20, name, 26, GREY)
        page.box((40, top + 5, 440, top + 75), "white", GREY)
        page.text(60, top + 40, value, 32)
    page.box((40, 480, 440, 560), BLUE)
    page.text(240, 520, button, 34, "white", "mm")
    instruction = "Give the app's name, the username that is typed in, and the text of the button."
    return page.image, instruction, {"app_name": app, "username": user, "button_text": button}


def dialog(title: str, message: str, buttons: list[str]) -> Drawn:
    page = Canvas(640, 420, "#8a93a3")
    page.box((40, 50, 600, 370), "white")
    page.text(70, 110, title, 40)
    page.text(70, 185, message, 28, GREY)
    for index, name in enumerate(buttons):
        page.box((70 + 260 * index, 270, 310 + 260 * index, 340), (GREY, RED)[index])
        page.text(190 + 260 * index, 305, name, 32, "white", "mm")
    return (
        page.image,
        "Give the dialog's title, and its buttons from left to right.",
        {"title": title, "buttons": buttons},
    )


def street(width: int = 640, height: int = 480) -> Canvas:
    scene = Canvas(width, height, "#a9d3f5")
    scene.draw.ellipse((-200, 300, 420, 620), "#79ad62")
    scene.draw.ellipse((220, 330, 900, 640), "#5f9a4e")
    scene.draw.ellipse((540, 20, 610, 90), "#ffe27a")
    return scene


def road_sign(town: str, kilometres: int) -> Drawn:
    scene = street()
    scene.box((305, 240, 335, 480), GREY, radius=0)
    scene.box((110, 80, 530, 270), "#0d6b3c", "white")
    scene.text(320, 140, town, 60, "white", "mm")
    scene.text(320, 215, f"{kilometres} km", 52, "white", "mm")
    return scene.image, "Which town does the sign name, and how far is it?", {"town": town, "distance_km": kilometres}


def shop_front(name: str, opens: str, closes: str) -> Drawn:
    scene = street()
    scene.box((70, 90, 570, 480), "#b9654a", radius=0)
    scene.box((90, 115, 550, 205), "#fff4dc")
    scene.text(320, 160, name, 50, INK, "mm")
    scene.box((100, 250, 410, 400), "white", INK)
    scene.text(255, 300, f"Opens {opens}", 38, INK, "mm")
    scene.text(255, 352, f"Closes {closes}", 38, INK, "mm")
    scene.box((440, 250, 540, 480), "#5b3426", radius=0)
    return (
        scene.image,
        "Give the shop's name and its hours.",
        {"shop": name, "hours": {"opens": opens, "closes": closes}},
    )


def receipt(store: str, date: str, items: dict[str, float]) -> Drawn:
    paper, total = Canvas(480, 340 + 60 * len(items), "#fbfaf5"), round(sum(items.values()), 2)
    paper.text(240, 60, store, 44, anchor="mm")
    paper.text(240, 120, f"Date: {date}", 30, anchor="mm")
    for index, (name, price) in enumerate([*items.items(), ("TOTAL", total)]):
        top = 200 + 60 * index + 30 * (name == "TOTAL")
        paper.text(40, top, name, 34)
        paper.text(440, top, f"{price:.2f}", 34, anchor="rm")
    paper.draw.line((40, 185 + 60 * len(items), 440, 185 + 60 * len(items)), INK, 2)
    lines = [{"name": name, "price": price} for name, price in items.items()]
    instruction = "Give the store, the date, each item with its price, and the total."
    return paper.image, instruction, {"store": store, "date": date, "items": lines, "total": total}


def form(title: str, cells: dict[str, Any]) -> Drawn:
    paper = Canvas(640, 160 + 80 * len(cells))
    paper.text(40, 60, title, 46)
    for index, (name, value) in enumerate(cells.items()):
        paper.text(40, 160 + 80 * index, f"{name.replace('_', ' ').capitalize()}:", 30, GREY)
        paper.text(310, 160 + 80 * index, str(value), 34)
        paper.draw.line((300, 188 + 80 * index, 600, 188 + 80 * index), GREY)
    return paper.image, "Copy each field of this document.", cells


def bar_chart(title: str, bars: dict[str, int]) -> Drawn:
    chart, step = Canvas(640, 480), 560 / len(bars)
    chart.text(320, 40, title, 38, anchor="mm")
    for index, (name, value) in enumerate(bars.items()):
        middle, top = 40 + step * (index + 0.5), 410 - 270 * value / max(bars.values())
        chart.box((middle - 55, top, middle + 55, 410), BLUE, radius=0)
        chart.text(middle, top - 26, str(value), 36, anchor="mm")
        chart.text(middle, 442, name, 32, anchor="mm")
    chart.draw.line((30, 410, 610, 410), INK, 3)
    values = [{"label": name, "value": value} for name, value in bars.items()]
    return chart.image, "Give the chart's title, and each bar from left to right.", {"title": title, "bars": values}


def offer(brand: str, product: str, grams: int, price: float, regular: float) -> Drawn:
    leaflet = Canvas(560, 460, "#ffe14d")
    leaflet.text(30, 55, brand, 56)
    leaflet.text(30, 120, product, 38)
    leaflet.text(30, 170, f"{grams} g", 34)
    leaflet.box((50, 220, 200, 420), "#8a5a2b", INK, 24)
    leaflet.box((50, 285, 200, 355), "white", INK, 0)
    leaflet.text(400, 235, f"was {regular:.2f}", 38, anchor="mm")
    leaflet.box((270, 275, 530, 420), RED)
    leaflet.text(400, 347, f"{price:.2f}", 96, "white", "mm")
    target = {"brand": brand, "product": product, "weight_grams": grams, "price": price, "regular_price": regular}
    return leaflet.image, "Read this offer from a shop's leaflet.", target


def schema_of(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        properties = {key: schema_of(item) for key, item in value.items()}
        return {"type": "object", "properties": properties, "required": list(value), "additionalProperties": False}
    if isinstance(value, list):
        return {"type": "array", "items": schema_of(value[0]), "minItems": 1, "maxItems": 5}
    return {"type": {str: "string", int: "integer", float: "number"}[type(value)]}


def main() -> None:
    domains = {
        "ui": [
            sign_in("Notewell", "blue_heron", "Sign in"),
            dialog("Delete photo?", "It will be gone for good.", ["Cancel", "Delete"]),
        ],
        "natural": [road_sign("Elmbrook", 14), shop_front("Harbor Books", "9:30", "18:00")],
        "documents": [
            receipt("Corner Cafe", "2026-03-14", {"Coffee": 3.5, "Bagel": 2.75}),
            form("Invoice", {"invoice_number": "A-2041", "customer": "Northwind Mills", "amount_due": 480.25}),
            form("Train ticket", {"origin": "Ashford", "destination": "Millbay", "seat": 42}),
        ],
        "charts": [
            bar_chart("Fruit sold", {"Apples": 30, "Pears": 18, "Plums": 24}),
            bar_chart("Rainy days", {"May": 9, "June": 6, "July": 4}),
        ],
        "leaflet": [
            offer("Talhof", "Hazelnut spread", 400, 2.49, 3.29),
            offer("Sunvale", "Ground coffee", 500, 4.99, 6.49),
            offer("Brookly", "Peanut butter", 350, 1.79, 2.19),
        ],
    }
    (HERE / "images").mkdir(exist_ok=True)
    with (HERE / "samples.jsonl").open("w", encoding="utf-8") as file:
        for domain, drawn in domains.items():
            for number, (image, instruction, target) in enumerate(drawn, 1):
                path = f"images/{domain}-{number}.png"
                image.save(HERE / path, optimize=True)
                sample = {"id": f"{domain}-{number}", "image": path, "domain": domain, "instruction": instruction}
                file.write(json.dumps(sample | {"schema": schema_of(target), "target": target}) + "\n")


if __name__ == "__main__":
    main()
