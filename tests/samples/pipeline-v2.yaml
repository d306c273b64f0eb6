version: 2
name: sales
source: sales.csv
read: {separator: ';'}
output: clean-sales
max_quarantine_share: 0.25
steps:
  - step: validate
    rules:
      - {rule: between, column: price, low: 0}
