matrix:
  - torch: [2.5.1, 2.6.0]
  - {name: elsewhere, rocm: 6.4, gpu: gfx1}
