# The protocol of Gagolewski, SoftwareX 20:101270, 2022: a method is run at the number of clusters
# of each reference labelling, noise points are not scored, and the closest labelling counts.
description: Gagolewski's suite of tables, under its own protocol
metrics: [nca]
folds: 1000  # more than there are tables, so each is held out alone
datasets:
  - {name: suite, kind: clustering-suite}
algorithms:
  - {name: sklearn.cluster.KMeans, label: k-means, params: {n_init: 10}}
  - {name: sklearn.mixture.GaussianMixture, label: gaussian-mixture, params: {n_init: 5}}
  - {name: sklearn.cluster.AgglomerativeClustering, label: single-linkage, params: {linkage: single}}
  - {name: fcm, grid: {m: [1.2, 1.5, 2], features: [none, standard]}}
  - gk
  - rfcm
