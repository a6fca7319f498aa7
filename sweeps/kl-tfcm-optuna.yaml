description: Optuna with 30 evaluations against the 99-point grid, on the KL-TFCM paper's targets
extends: kl-tfcm
algorithms:
  - {name: fcm, params: &stop {max_iter: 100}}
  - name: kl-tfcm-f
    label: grid
    params: *stop
    grid:
      beta: [0.1, 0.5, 1, 5, 10, 50, 100, 500, 1000]
      lam: [0, 0.005, 0.1, 0.5, 0.7, 1, 1.5, 5, 10, 50, 100]
  - name: kl-tfcm-f
    label: optuna
    params: *stop
    optuna:
      evaluations: 30
      space: {beta: {low: 0.1, high: 1000, log: true}, lam: {low: 0, high: 100}}
