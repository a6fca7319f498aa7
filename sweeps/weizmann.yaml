description: Every Weizmann image present, at the MKT-RFCCA paper's four noises
metrics: [ca, nmi, dice]
datasets:
  - kind: weizmann
noise:
  - {kind: gaussian, var: [0.004, 0.04]}
  - {kind: salt-pepper, amount: [0.02, 0.05]}
algorithms:
  - {name: fcm, params: {m: 2}}
  - kmeans
  - rcm
  - rfcm
  - tfcm
  - fcm-s
  - flicm
  - frfcm
  - fcm-sicm
  - srfcm
  - mkt-rfcca
  - region-merging
