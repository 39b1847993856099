- id: too-old
  repro: repro/new_enough.py
  match: too old
  where: torch<2.6
  link: https://example.invalid/issues/1
  workaround: Upgrade torch.
