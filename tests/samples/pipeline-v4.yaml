version: 4
name: nightly
source: orders.csv
output: clean
project: dqlab.yaml
steps:
  - step: validate
    rules:
      - {rule: between, column: qty, low: 1, high: 9}
