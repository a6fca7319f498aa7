# `fuzzsweep run` this file; run it again after any edit, and only what is new is computed.
# `fuzzsweep list` shows everything that is built in. Paths are relative to this file.
name: my-comparison
trials: 3                       # random starts of every fit
metrics: [nmi, ri, ca]          # the first one drives selection and the ranking

datasets:
  - name: textures              # generated, so this runs as it is
    kind: mosaic
    textures: [brick, grass, gravel]
    clusters: [2, 2, 3, 3]      # one picture for each entry
  # Your images, with masks of the same names:
  # - {name: photos, kind: images, images: photos/*.png, truth: masks/*.png}
  # Your table:
  # - {name: flowers, kind: table, path: iris.csv, label: species, scale: minmax}

noise:                          # for images, on a 0-1 scale
  - none
  - {kind: gaussian, std: [0.1]}

algorithms:
  - fcm
  - mkt-rfcca
  - name: my_methods.py:blurred_kmeans
    label: mine
    grid: {blur: [1, 2, 4]}     # chosen on other cases, never on the one that is scored
    # optuna: {evaluations: 20, space: {blur: {low: 0.5, high: 8, log: true}}}
  # - sklearn.cluster.KMeans    # any installed clusterer

reference: mine                 # the report tests this one against each of the others
