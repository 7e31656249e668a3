"""Finds objects with DETR: python detect.py [IMAGE]...

The model is compiled once, for images of any size. Those of a batch are padded to one size, and a
mask tells the model which pixels are theirs.
"""

import sys

import torch
from PIL import Image, ImageDraw
from transformers import AutoImageProcessor, AutoModelForObjectDetection

import relaxjit

NAME = "facebook/detr-resnet-50"
LEAST_SCORE = 0.5


class Detector(torch.nn.Module):
    """Each query's probabilities, and its box as fractions: centre, width and height."""

    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModelForObjectDetection.from_pretrained(NAME)

    def forward(self, pixels: torch.Tensor, mask: torch.Tensor) -> tuple[torch.Tensor, ...]:
        found = self.model(pixels, mask)
        return found.logits.softmax(-1), found.pred_boxes


def draw_clock(width: int, height: int) -> Image.Image:
    image = Image.new("RGB", (width, height), "tan")
    pen, x, y, radius = ImageDraw.Draw(image), width // 2, height // 2, min(width, height) // 3
    pen.circle((x, y), radius, "white", "black", radius // 10)
    for hour, turn in enumerate(torch.linspace(0, 2 * torch.pi, 13)[1:], 1):
        place = x + 0.72 * radius * float(turn.sin()), y - 0.72 * radius * float(turn.cos())
        pen.text(place, str(hour), "black", anchor="mm", font_size=radius // 4)
    pen.line([(x, y - radius // 2), (x, y), (x + radius // 3, y)], "black", radius // 16)
    return image


def main() -> None:
    model = Detector().eval().requires_grad_(False)
    processor = AutoImageProcessor.from_pretrained(NAME)

    def prepare(images: list[Image.Image], resizes: bool) -> tuple[torch.Tensor, torch.Tensor]:
        batch = processor(images, do_resize=resizes, return_tensors="pt")
        return batch.pixel_values, batch.pixel_mask

    drawn = [draw_clock(300, 200), draw_clock(211, 277)]
    vary = torch.export.Dim.DYNAMIC
    shapes = {0: vary, 2: vary, 3: vary}, {0: vary, 1: vary, 2: vary}
    compiled = relaxjit.from_torch(model, prepare(drawn, False), dynamic_shapes=shapes)

    given = [Image.open(path).convert("RGB") for path in sys.argv[1:]]
    for number, found in enumerate(
        zip(*compiled(*prepare(given or drawn, bool(given))), strict=True)
    ):
        for probabilities, box in zip(*found, strict=True):
            score, label = probabilities[:-1].max(0)  # the last is for no object
            if score > LEAST_SCORE:
                name = model.model.config.id2label[int(label)]
                print(f"image {number}: {score:.0%} {name} at", *(f"{x:.2f}" for x in box))

    for images in drawn, [draw_clock(417, 130)]:
        pixels, mask = prepare(images, False)
        torch.testing.assert_close(compiled(pixels, mask), model(pixels, mask), rtol=0, atol=1e-3)
        print("{} x {} x {} pixels: the scores and boxes match PyTorch's.".format(*mask.shape))


if __name__ == "__main__":
    main()
