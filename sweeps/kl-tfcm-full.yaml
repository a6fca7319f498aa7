# Tables 4 and A1 of Qian et al. 2017, with the grids of its tables 2 and 3.
description: All ten algorithms of the KL-TFCM paper, beside its published values
extends: kl-tfcm
published: kl-tfcm.csv
algorithms:
  - {name: fcm, params: &stop {max_iter: 100}}
  - name: lssmtc
    # The paper also lists subspaces of 100 to 1,000 dimensions, which 30 features cannot have.
    grid: {n_components: [2, 4, 8, 16], lam: [0.25, 0.5, 0.75]}
  - combkm
  - {name: drcc, grid: {lam: [0.1, 1, 10, 100, 500, 1000]}}
  - ckm
  - sfcm
  - stc
  - tsc
  - name: kl-tfcm-c
    params: *stop
    grid: &grid
      beta: [0.1, 0.5, 1, 5, 10, 50, 100, 500, 1000]
      lam: [0, 0.005, 0.1, 0.5, 0.7, 1, 1.5, 5, 10, 50, 100]
  - {name: kl-tfcm-f, params: *stop, grid: *grid}
