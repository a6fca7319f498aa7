# The fixed thresholds are the paper's: 20 and 160 on images, 0.1 and 1.5 on tables.
description: Adaptive against fixed thresholds, and two views against one, in MKT-RFCCA and RFCM
extends: mkt-rfcca
trials: 5
aggregate: mean
algorithms:
  - mkt-rfcca
  - {name: mkt-rfcca, label: one view, params: {views: [euclidean]}, ablation: true}
  - name: mkt-rfcca
    label: small threshold
    ablation: true
    <<: &small {params: {threshold: 20}, params_for: {tables: {threshold: 0.1}}}
  - name: mkt-rfcca
    label: large threshold
    ablation: true
    <<: &large {params: {threshold: 160}, params_for: {tables: {threshold: 1.5}}}
  - rfcm
  - {name: rfcm, label: rfcm with small threshold, <<: *small}
  - {name: rfcm, label: rfcm with large threshold, <<: *large}
reference: mkt-rfcca
