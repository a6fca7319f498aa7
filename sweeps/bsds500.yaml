description: Every BSDS500 image present, at the MKT-RFCCA paper's four noises
extends: weizmann
metrics: [pri, voi, covering, boundary_f, gce, bde]
datasets:
  - {name: bsds500, kind: bsds, clusters: 5}
algorithms:
  - {name: fcm, params: {m: 2}}
  - rfcm
  - fcm-s
  - frfcm
  - mkt-rfcca
  - region-merging
