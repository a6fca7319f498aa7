# Tables 2-9 of Zhao, Yang, Liu and Wang, Complex & Intelligent Systems, 2024. The paper does not
# describe its truths. The annotators and classes here, and the JPEG step, are those under which
# plain FCM comes closest to its FCM column. 241004 fits only poorly.
description: The MKT-RFCCA paper's 10 tables and 25 images, beside its published values
trials: 10
metrics: [ca, nmi]
aggregate: best-five
published: mkt-rfcca.csv
datasets:
  - name: tables
    kind: public-tables
    cases: [Data43, Sizes5, TwoDiamonds, Square1, Data92, Iris, Glass, Haberman, German, Zoo]
  - name: berkeley
    kind: bsds
    noise:
      - {label: gaussian, steps: [{kind: gaussian, var: [0.004, 0.04]}, jpeg]}
      - {label: salt-pepper, steps: [{kind: salt-pepper, amount: [0.02, 0.05]}, jpeg]}
    cases:
      - {name: 3063, annotator: 6, classes: [1, 8]}
      - {name: 3096, annotator: 5, classes: [1, 2]}
      - {name: 15088, annotator: 4, classes: [2, 10]}
      - {name: 24063, annotator: 1, classes: [1, 5, 6]}
      - {name: 33044, annotator: 2, classes: [1, 2]}
      - {name: 8068, annotator: 2, classes: [1, 2]}
      - {name: 118035, annotator: 5, classes: [1, 3, 7]}
      - {name: 101027, annotator: 5, classes: [2, 3]}
      - {name: 124084, annotator: 1, classes: [1, 3, 5]}
      - {name: 167062, annotator: 2, classes: [1, 2, 5]}
      - {name: 147091, annotator: 3, classes: [1, 2]}
      - {name: 113016, annotator: 6, classes: [1, 2]}
      - {name: 238011, annotator: 6, classes: [1, 2, 3]}
      - {name: 196027, annotator: 3, classes: [2, 3]}
      - {name: 241004, annotator: 2, classes: [1, 2, 3, 6]}
  - name: weizmann
    kind: weizmann
    objects: 1
    cases:
      - {name: "100_0109", annotator: 3}
      - b2chopper008
      - bbmf_lancaster_july_06
      - beltaine_4_bg_050502
      - leafpav
      - sharp_image
      - europe_holiday_484
      - imagen_072__1_
      - san_andres_130
      - yokohm060409_dyjsn191
noise:
  - {kind: gaussian, var: [0.004, 0.04]}
  - {kind: salt-pepper, amount: [0.02, 0.05]}
algorithms:
  - {name: fcm, params: {m: 2}}
  - rcm
  - rfcm
  - tfcm
  - mvmc
  - fcm-sicm
  - srfcm
  - mkt-rfcca
reference: mkt-rfcca
