# repromatrix: needs torch
"""A checkpoint that holds the run's argparse options stops loading with a plain torch.load (chemprop/chemprop#1227)."""

import argparse
import io

import torch

options = argparse.Namespace(width=4)
checkpoint = io.BytesIO()
torch.save({"options": options, "weights": torch.arange(options.width)}, checkpoint)
checkpoint.seek(0)

restored = torch.load(checkpoint)

assert restored["options"] == options, f"the options came back as {restored['options']}"
assert restored["weights"].tolist() == [0, 1, 2, 3], f"the weights came back as {restored['weights']}"
