description: FCM, MEC, FC-QR and PCM, each with and without transfer, on the KL-TFCM paper's targets
extends: kl-tfcm
trials: 10
algorithms:
  - fcm
  - name: kl-tfcm-f
    grid: &grid {beta: [0.1, 1, 10, 100, 1000], lam: [0, 1, 10, 100]}
  - mec
  - {name: kl-tmec, grid: *grid}
  - fc-qr
  - {name: kl-tfc-qr, grid: *grid}
  - pcm
  - {name: kl-tpcm, grid: *grid}
