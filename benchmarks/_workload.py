"""Small repros of the usual kind: one file, one test, a few tensor operations."""

from pathlib import Path

BODIES = {
    "linear": "assert torch.allclose(F.linear(x, x, x[0]), x @ x.T + x[0], atol=1e-3)",
    "mv": "assert torch.allclose(torch.mv(x.double(), x[0].double()), (x.double() * x[0]).sum(1))",
    "softmax": "assert torch.allclose(x.softmax(1).sum(1), torch.ones_like(x[0]))",
    "conv": "assert F.conv2d(x[None, None], x[None, None, :3, :3]).shape == (1, 1, 62, 62)",
    "autograd": "x.requires_grad_(); (x * x).sum().backward(); assert torch.allclose(x.grad, 2 * x)",
    "sort": "assert (x.sort().values.diff() >= 0).all()",
    "layer_norm": "assert F.layer_norm(x, [64]).mean().abs() < 1e-5",
    "attention": "assert F.scaled_dot_product_attention(x[None], x[None], x[None]).isfinite().all()",
    "index": "assert torch.equal(x[torch.arange(64, device=x.device)], x)",
    "cumsum": "assert torch.allclose(x.cumsum(0)[-1], x.sum(0), atol=1e-4)",
    "assert_close": "torch.testing.assert_close(x + x, 2 * x)",
    "optimizer": "x.grad = x.abs(); y = x.clone(); torch.optim.SGD([x], 1).step(); assert (x <= y).all()",
}
TEMPLATE = """\
import torch
import torch.nn.functional as F


def {function}():
    x = torch.randn(64, 64, device={device!r})
    {body}
"""


def write_repros(folder: Path, count: int, device: str, *, scripts: bool = False) -> list[Path]:
    """Write `count` repros, taking the bodies in turn, and return their paths."""
    folder.mkdir(parents=True)
    names = list(BODIES)
    files = []
    for number in range(count):
        name = names[number % len(names)]
        function = name if scripts else f"test_{name}"
        source = TEMPLATE.format(function=function, device=device, body=BODIES[name])
        if scripts:
            source += f"\n\n{function}()\n"
        file = folder / f"{function}_{number}.py"
        file.write_text(source)
        files.append(file)
    return files
