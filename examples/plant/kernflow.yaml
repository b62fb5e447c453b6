# A distillation column, on generated data. From the repository's root: go run ./cmd/kernflow up examples/plant
# docs/reference/plant.md describes every key.
sources:
  sensors: ../../testdata/column-later.csv
  lab: ../../testdata/column-lab-later.csv

# How readings become rows, for both models.
x-rows: &rows
  samples: ../../testdata/column-history.csv
  time: time
  tags: [tag, value]
  every: 10m
  hold: 40m

models:
  # A soft sensor: LWLR predicts what the laboratory measures two hours late.
  impurity:
    <<: *rows
    method: lwlr
    labels: ../../testdata/column-lab-history.csv
    target: impurity
    delay: 2h
    lags: auto
    interval: 0.95
    from: [sensors]
    learn: [lab]
    to: [impurity.csv]

  # A monitor: kernel PCA raises an alarm when the sensors leave their normal pattern.
  column:
    <<: *rows
    method: monitor
    from: [sensors]
    to: [column.csv]
    events: [events.jsonl]
