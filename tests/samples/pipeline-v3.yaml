version: 3
name: job
format: parquet
batch_rows: 65536
outputs: [validate]
steps:
  - step: validate
    name: validate
    input: source
    output: validate
    rules:
      - rule: row_count
        low: 300
        high: 520
        seasons: {Sat-Sun: [70, 180]}
        trend: {'2024-01-01': 0.5, '2024-03-01': 1.0}
        per: {time: at, window: '1D', rows: 400}
      - rule: metric
        metric: mean
        columns: [price]
        low: 18
        high: 22
        seasons: {Sat-Sun: [27, 33]}
        per: {time: at, window: '1D', rows: 400}
      - rule: reaches_end
        last: '3h'
        min_share: 0.02
        per: {time: at, window: '1D', rows: 400}
