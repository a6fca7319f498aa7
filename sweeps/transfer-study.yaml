# When does transfer help? Each dataset changes one thing about `defaults`, and has a control: the
# same targets, noise and starts, with a source of unrelated textures. FCM gets the same features,
# starts and stopping rule throughout. benchmarks/transfer_study.py draws the result.
description: When KL-TFCM's source helps, does nothing or hurts, with unrelated sources as controls
trials: 2
metrics: [nmi]
select: held-out
folds: 6
label_maps: none
noise: [none, {kind: gaussian, std: 0.1}]
datasets:
  - <<: &related
      kind: mosaic
      group: ^(.*)-  # parameters are chosen on the other sets of textures
      textures: &a [D3, D6, D21, D31, D33, D41, D45]
      cases:
        - name: paper-a-3
          clusters: 3
          textures: *a
          source: &from-a {textures: *a, size: 100}
        - {name: paper-a-5, clusters: 5, textures: *a, source: *from-a}
        - {name: paper-a-7, clusters: 7, textures: *a, source: *from-a}
        - name: paper-b-3
          clusters: 3
          textures: &b [D45, D49, D53, D56, D93, D96, D101]
          source: &from-b {textures: *b, size: 100}
        - {name: paper-b-5, clusters: 5, textures: *b, source: *from-b}
        - {name: paper-b-7, clusters: 7, textures: *b, source: *from-b}
        - name: other-c-3
          clusters: 3
          textures: &c [D64, D68, D79, D83, D19, D40, D30]
          source: &from-c {textures: *c, size: 100}
        - {name: other-c-5, clusters: 5, textures: *c, source: *from-c}
        - {name: other-c-7, clusters: 7, textures: *c, source: *from-c}
        - name: other-d-3
          clusters: 3
          textures: &d [D67, D17, D110, D54, D84, D71, D4]
          source: &from-d {textures: *d, size: 100}
        - {name: other-d-5, clusters: 5, textures: *d, source: *from-d}
        - {name: other-d-7, clusters: 7, textures: *d, source: *from-d}
        - name: other-e-3
          clusters: 3
          textures: &e [D80, D58, D69, D16, D15, D108, D66]
          source: &from-e {textures: *e, size: 100}
        - {name: other-e-5, clusters: 5, textures: *e, source: *from-e}
        - {name: other-e-7, clusters: 7, textures: *e, source: *from-e}
        - name: other-f-3
          clusters: 3
          textures: &f [D55, D86, D82, D74, D37, D59, D77]
          source: &from-f {textures: *f, size: 100}
        - {name: other-f-5, clusters: 5, textures: *f, source: *from-f}
        - {name: other-f-7, clusters: 7, textures: *f, source: *from-f}
    name: defaults
    noise: &levels [none, {kind: gaussian, std: [0.05, 0.1, 0.2]}]
  - <<: &unrelated
      kind: mosaic
      group: ^(.*)-
      textures: *a
      cases:
        - {name: paper-a-3, clusters: 3, textures: *a, source: *from-c}
        - {name: paper-a-5, clusters: 5, textures: *a, source: *from-c}
        - {name: paper-a-7, clusters: 7, textures: *a, source: *from-c}
        - {name: paper-b-3, clusters: 3, textures: *b, source: *from-d}
        - {name: paper-b-5, clusters: 5, textures: *b, source: *from-d}
        - {name: paper-b-7, clusters: 7, textures: *b, source: *from-d}
        - {name: other-c-3, clusters: 3, textures: *c, source: *from-e}
        - {name: other-c-5, clusters: 5, textures: *c, source: *from-e}
        - {name: other-c-7, clusters: 7, textures: *c, source: *from-e}
        - {name: other-d-3, clusters: 3, textures: *d, source: *from-f}
        - {name: other-d-5, clusters: 5, textures: *d, source: *from-f}
        - {name: other-d-7, clusters: 7, textures: *d, source: *from-f}
        - {name: other-e-3, clusters: 3, textures: *e, source: *from-a}
        - {name: other-e-5, clusters: 5, textures: *e, source: *from-a}
        - {name: other-e-7, clusters: 7, textures: *e, source: *from-a}
        - {name: other-f-3, clusters: 3, textures: *f, source: *from-b}
        - {name: other-f-5, clusters: 5, textures: *f, source: *from-b}
        - {name: other-f-7, clusters: 7, textures: *f, source: *from-b}
    name: defaults control
    noise: *levels
  - {<<: *related, name: smoothing 0, features: {gabor: {smoothing: 0}}}
  - {<<: *unrelated, name: smoothing 0 control, features: {gabor: {smoothing: 0}}}
  - {<<: *related, name: smoothing 3, features: {gabor: {smoothing: 3}}}
  - {<<: *unrelated, name: smoothing 3 control, features: {gabor: {smoothing: 3}}}
  - {<<: *related, name: smoothing 20, features: {gabor: {smoothing: 20}}}
  - {<<: *unrelated, name: smoothing 20 control, features: {gabor: {smoothing: 20}}}
  - {<<: *related, name: scaling log, features: {gabor: {scaling: log}}}
  - {<<: *unrelated, name: scaling log control, features: {gabor: {scaling: log}}}
  - {<<: *related, name: scaling standard, features: {gabor: {scaling: standard}}}
  - {<<: *unrelated, name: scaling standard control, features: {gabor: {scaling: standard}}}
  - {<<: *related, name: scaling minmax, features: {gabor: {scaling: minmax}}}
  - {<<: *unrelated, name: scaling minmax control, features: {gabor: {scaling: minmax}}}
  - {<<: *related, name: size 24, size: 24}
  - {<<: *unrelated, name: size 24 control, size: 24}
  - {<<: *related, name: size 24 smoothing 3, size: 24, features: {gabor: {smoothing: 3}}}
  - {<<: *unrelated, name: size 24 smoothing 3 control, size: 24, features: {gabor: {smoothing: 3}}}
  - {<<: *related, name: size 50, size: 50}
  - {<<: *unrelated, name: size 50 control, size: 50}
  - {<<: *related, name: size 200, size: 200}
  - {<<: *unrelated, name: size 200 control, size: 200}
  - {<<: *related, name: random start}
  - {<<: *unrelated, name: random start control}
  - {<<: *related, name: tol 0.01}
  - {<<: *unrelated, name: tol 0.01 control}
  - {<<: *related, name: max_iter 3}
  - {<<: *unrelated, name: max_iter 3 control}
  - {<<: *related, name: random start max_iter 10}
  - {<<: *unrelated, name: random start max_iter 10 control}
algorithms:
  - name: fcm
    params_for: &loop
      random start: {init: random}
      random start control: {init: random}
      tol 0.01: {tol: 0.01}
      tol 0.01 control: {tol: 0.01}
      max_iter 3: {max_iter: 3}
      max_iter 3 control: {max_iter: 3}
      random start max_iter 10: {init: random, max_iter: 10}
      random start max_iter 10 control: {init: random, max_iter: 10}
  # Stages II and III with no pull: the extra iterations alone.
  - {name: kl-tfcm-f, label: fcm-twice, params: {beta: 0, lam: 0}, params_for: *loop}
  - name: kl-tfcm-f
    params_for: *loop
    grid:  # the paper stops at a beta of 1,000 and a lam of 100
      beta: [10, 1000, 100000]
      lam: &lam [1, 10, 100, 1000, 10000, 1000000]
  - {name: kl-tfcm-c, params_for: *loop, grid: {beta: 10, lam: *lam}}
