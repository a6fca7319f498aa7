description: Noise levels, a grid and a ranking on generated mosaics; needs no download
trials: 2
datasets:
  - name: textures
    kind: mosaic
    textures:
      - brick
      - grass
      - gravel
      - {name: brick, turn: 90, zoom: 0.6}
      - {name: gravel, zoom: 3}
    clusters: [2, 2, 3, 3, 4, 4, 5, 5]
noise:
  - none
  - {kind: gaussian, std: [0.05, 0.1]}
algorithms:
  - fcm
  - kmeans
  - region-merging
  - name: kl-tfcm-f
    grid: {beta: [1, 100, 1000], lam: [0, 10, 100]}
