# The textures and photographs were set aside before region merging was designed: each is in the
# later half of its set, by the SHA-256 of its name. docs/region-merging.md has the results.
description: Region merging beside the best published methods, and without each of its parts
metrics: [ca, nmi]
select: held-out
reference: region-merging
datasets:
  - &mosaic
    name: mosaics-a
    kind: mosaic
    textures: [D92, D24, D28, D34, D54, D97, D82]
    clusters: [4, 5, 6, 7, 4, 5, 6, 7]
    noise: [{kind: gaussian, std: [0.1, 0.2]}]
    features: {gabor: {smoothing: 7, scaling: log}}
  - {<<: *mosaic, name: mosaics-b, layout: blocks, textures: [D22, D23, D63, D71, D64, D32, D53]}
  - {<<: *mosaic, name: mosaics-c, layout: voronoi, textures: [D73, D35, D109, D41, D48, D77, D91]}
  - {<<: *mosaic, name: mosaics-d, layout: bands, textures: [D3, D79, D40, D29, D67, D56, D68]}
  - {<<: *mosaic, name: mosaics-e, layout: voronoi, textures: [D50, D10, D74, D15, D102, D100, D80]}
  - {<<: *mosaic, name: mosaics-f, layout: blocks, textures: [D75, D84, D86, D6, D31, D69, D21]}
  - kind: weizmann
    noise:
      - none
      - {kind: gaussian, var: [0.004, 0.04]}
      - {kind: salt-pepper, amount: [0.02, 0.05]}
    cases: [
      "110016671724", "113334665744", aaa, animal_5_bg_020803, b4nature_animals_land009,
      carrigafoyle_castle_ext, crw_0384, dsc01236, dsc01239_d, dscn0756, dscn6805, egret_face,
      estb_img_6461_, fullicewater, hpim1242, hpim5083_morguefile, img_1516, img_2528,
      moth061304_0679, osaka060102_dyjsn071, outside_guggenheim_walls, pic0203vn0105,
      pic106470172014, sg_01_img_1943_tratada, skookumchuk_starfish1
    ]
algorithms:
  - region-merging
  - fcm
  - mkt-rfcca
  - name: kl-tfcm-c
    features: gabor
    grid: &grid
      features.smoothing: [7, 10, 14]
      features.scaling: [log, standard]
      beta: [10, 1000]
      lam: [1, 100]
  - {name: kl-tfcm-f, features: gabor, grid: *grid}
  - name: combkm
    features: gabor
    grid: {features.smoothing: [7, 10, 14], features.scaling: [log, standard]}
  - {<<: &without {name: region-merging, ablation: true}, label: no source, params: {transfer: 0}}
  - {<<: *without, label: no texture, params: {texture: false}}
  - {<<: *without, label: no cartoon, params: {cartoon: false}}
  - {<<: *without, label: no impulse filter, params: {impulses: false}}
  - {<<: *without, label: no border cost, params: {smoothness: 0}}
  - {<<: *without, label: no edges, params: {edges: false}}
  - {<<: *without, label: no balance, params: {balance: 0}}
  - {<<: *without, label: no merging, params: {surplus: 0}}
  - {<<: *without, label: one start, params: {n_init: 1}}
