# What `deploy/compose.sh --profile plant up -d` runs, unless KERNFLOW_PLANT names another folder. See docs/reference/plant.md.
sources:
  sensors: {from: /in/column-later.csv, follow: true}
  lab: {from: /in/column-lab-later.csv, follow: true}

x-rows: &rows
  samples: /in/column-history.csv
  time: time
  tags: [tag, value]
  every: 10m
  hold: 40m
  from: [sensors]
  events: [/out/events.jsonl]

models:
  impurity:
    <<: *rows
    method: lwlr
    labels: /in/column-lab-history.csv
    target: impurity
    delay: 2h
    lags: auto
    refit: 7d
    learn: [lab]
    to: [/out/impurity.csv]
  column:
    <<: *rows
    method: monitor
    to: [/out/column.csv]
