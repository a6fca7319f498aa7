# The mosaics of `beyond`, with the same noise and starts, and other sources. `beyond` itself has
# them with the related source and with none.
description: Region merging with an unrelated source, and with two half sources beside it
metrics: [ca, nmi]
datasets:
  - &mosaic
    name: unrelated-a
    kind: mosaic
    features: pixels
    textures: &a [D92, D24, D28, D34, D54, D97, D82]
    clusters: [4, 5, 6, 7, 4, 5, 6, 7]
    noise: [{kind: gaussian, std: [0.1, 0.2]}]
    source: {textures: &b [D22, D23, D63, D71, D64, D32, D53]}
  - <<: *mosaic
    name: unrelated-b
    layout: blocks
    textures: *b
    source: {textures: &c [D73, D35, D109, D41, D48, D77, D91]}
  - <<: *mosaic
    name: unrelated-c
    layout: voronoi
    textures: *c
    source: {textures: &d [D3, D79, D40, D29, D67, D56, D68]}
  - <<: *mosaic
    name: unrelated-d
    layout: bands
    textures: *d
    source: {textures: &e [D50, D10, D74, D15, D102, D100, D80]}
  - <<: *mosaic
    name: unrelated-e
    layout: voronoi
    textures: *e
    source: {textures: &f [D75, D84, D86, D6, D31, D69, D21]}
  - <<: *mosaic
    name: unrelated-f
    layout: blocks
    textures: *f
    source: {textures: *a}
  - <<: *mosaic
    name: split-a
    layout: voronoi
    textures: *a
    source: [{textures: [D92, D24, D28, D34]}, {textures: [D54, D97, D82]}, {textures: *b}]
  - <<: *mosaic
    name: split-b
    layout: blocks
    textures: *b
    source: [{textures: [D22, D23, D63, D71]}, {textures: [D64, D32, D53]}, {textures: *c}]
  - <<: *mosaic
    name: split-c
    layout: voronoi
    textures: *c
    source: [{textures: [D73, D35, D109, D41]}, {textures: [D48, D77, D91]}, {textures: *d}]
  - <<: *mosaic
    name: split-d
    layout: bands
    textures: *d
    source: [{textures: [D3, D79, D40, D29]}, {textures: [D67, D56, D68]}, {textures: *e}]
  - <<: *mosaic
    name: split-e
    layout: voronoi
    textures: *e
    source: [{textures: [D50, D10, D74, D15]}, {textures: [D102, D100, D80]}, {textures: *f}]
  - <<: *mosaic
    name: split-f
    layout: blocks
    textures: *f
    source: [{textures: [D75, D84, D86, D6]}, {textures: [D31, D69, D21]}, {textures: *a}]
algorithms: [region-merging]
