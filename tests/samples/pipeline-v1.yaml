version: 1
name: sales
source: sales.csv
read: {separator: ';'}
output: clean-sales
format: ipc
batch_rows: 2
outputs: [kept, totals]
steps:
  - step: clean
    fixes:
      - {fix: trim, column: shop}
      - {fix: map, column: units, mapping: {99: 9}}

  - step: cast
    columns: {id: text}

  - step: impute
    columns: [price]
    method: median

  - step: validate
    rules:
      - {rule: unique, columns: [id]}
      - {rule: between, column: price, low: 0, high: .inf}

  - step: join
    table: shops.csv
    on: shop

  - step: derive
    columns: {total: units * price}

  - step: filter
    where: total > 0

  - step: histogram
    column: total
    bins: [0, 10, 100]

  - step: profile
    name: watched
    time: null

  - step: select
    output: kept
    columns: [id, region, total]

  - step: aggregate
    name: totals
    input: watched
    by: region
    columns: {sales: rows(), total: sum(total)}
