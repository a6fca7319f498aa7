# Qian et al., Knowledge-Based Systems 130:33-50, 2017, section 4. The paper names its 13 textures,
# but its mosaics were never published. How the textures divide between the scenarios, the
# layouts, and the noise of the second scenario are our choices.
description: KL-TFCM beside FCM on the KL-TFCM paper's two scenarios, with its whole grid
trials: 20
metrics: [nmi_geometric, ri]
select: oracle
published: kl-tfcm.csv  # the means of its tables 4 and A1
noise: [{kind: gaussian, std: 0.1}]
datasets:
  - name: scenario-1
    kind: mosaic
    textures: [D3, D6, D21, D31, D33, D41, D45]
    cases:
      - {name: T1_1, layout: blocks}
      - {name: T1_2, layout: blocks, draw: T1_1, noise: {kind: gaussian, std: 0.2}}
      - {name: T1_3, noise: none}
      - {name: T1_4, draw: T1_3}
      - {name: T1_5, clusters: 3, layout: bands}
      - {name: T1_6, clusters: 4, layout: blocks}
      - {name: T1_7, clusters: 5}
      - {name: T1_8, clusters: 6, layout: blocks}
  - name: scenario-2
    kind: mosaic
    textures: [D45, D49, D53, D56, D93, D96, D101]
    cases:
      - {name: T2_1, layout: blocks}
      - {name: T2_2, layout: blocks, draw: T2_1, noise: {kind: gaussian, std: 0.2}}
      - {name: T2_3, clusters: 3, layout: bands}
      - {name: T2_4, clusters: 4, layout: blocks}
      - {name: T2_5, clusters: 5}
      - {name: T2_6, clusters: 6, layout: blocks}
algorithms:
  - {name: fcm, params: &stop {max_iter: 100}}
  - name: kl-tfcm-c
    params: *stop
    grid: &grid
      beta: [0.1, 0.5, 1, 5, 10, 50, 100, 500, 1000]
      lam: [0, 0.005, 0.1, 0.5, 0.7, 1, 1.5, 5, 10, 50, 100]
  - {name: kl-tfcm-f, params: *stop, grid: *grid}
