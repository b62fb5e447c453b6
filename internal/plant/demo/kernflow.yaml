sources:
  sensors: {from: sensors.csv, follow: true}
models:
  impurity:
    method: lwlr
    samples: history.csv
    features: [feed, reflux, steam]
    target: impurity
    metric: none
    interval: 0.95
    keep: none
    refit: 7d
    from: [sensors]
    learn: [sensors]
    events: [events.jsonl]
  column:
    method: monitor
    samples: history.csv
    features: [feed, reflux, steam, top_temperature, bottom_temperature, pressure]
    keep: none
    from: [sensors]
    events: [events.jsonl]
