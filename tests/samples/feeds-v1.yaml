version: 1
landing: incoming
state: state
every: 1min
settle: 30s
keep: 112D
ignore: [archive, "*.md5"]

feeds:
  clicks: clicks/{time:%Y/%m/%d}/{time:%H%M}-*.json.gz
  ledger:
    pattern:
      - ledger_{time:%Y-%m-%d}.csv
      - LEDGER{time:%d%b%y}.CSV
    tz: America/New_York
  orders:
    pattern: orders_{time:%Y%m%d_%H%M}_{store}.csv
    contents:
      numbers: [amount]
      text: [sku]
      rate: 0.5
      panel: [store]
      encoding: utf-8
      largest_mb: 50

monitor:
  tz: Europe/London
  intervals: [1h, 1D]
  histories: [7D, 28D]
  delays: [5min, 45min]
  sensitivity: 1.0
  priors:
    - {group: orders, measure: count, expected: 4, spread: 1, per: 1h}

contents:
  intervals: [3h]
  transforms: {amount: log}

broker: redis://:${REDIS_PASSWORD}@cache.example.org:6379/0
keep_mb: 64
notify:
  - mailtos://ops:${MAIL_PASSWORD}@example.org
  - {url: "${CHAT_URL}", severity: critical}
