#!/usr/bin/env python3
"""Draws the pictures of pictures_test.sh, and records what Pillow makes of them."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

folder = Path(__file__).parent / "pictures"
colours = [[[255, 0, 0, 255], [0, 255, 0, 128], [0, 0, 255, 0]], [[51] * 4, [102] * 4, [255] * 4]]
Image.fromarray(np.array(colours, np.uint8)).save(folder / "colours.png")
Image.fromarray(np.array([[0, 1], [513, 65535]], np.uint16)).save(folder / "deep.png")

noise = Image.fromarray(np.random.default_rng(1).integers(0, 256, (9, 23, 3), np.uint8))
noise.save(folder / "noise.png")
np.save(folder / "stretched.npy", np.array(noise.resize((7, 12), Image.Resampling.BILINEAR)))
np.save(folder / "cropped.npy", np.array(ImageOps.fit(noise, (4, 4), Image.Resampling.BILINEAR)))

# Six flat blocks of 8 by 8, which JPEG keeps exactly. The test rewrites the orientation.
blocks = np.kron(np.array([[10, 20, 30], [40, 50, 60]]), np.ones((8, 8))).astype(np.uint8)
exif = Image.Exif()
exif[0x112] = 1
Image.fromarray(blocks).save(folder / "blocks.jpg", quality=100, exif=exif, optimize=True)

# Files that need each of the decoders' conversions, with the pixels that Pillow reads from them.
noise.save(folder / "colour.jpg", subsampling="4:2:0")
noise.convert("CMYK").save(folder / "cmyk.jpg")
noise.quantize(16).save(folder / "palette.png", bits=4, transparency=3)
for name in ["colour.jpg", "cmyk.jpg", "palette.png"]:
    pixels = np.array(Image.open(folder / name).convert("RGBA"))
    np.save((folder / name).with_suffix(".npy"), pixels)
