# A Grafana dashboard. The chart turns it into JSON.
uid: fieldkeeper
title: fieldkeeper
schemaVersion: 39
time: {from: now-6h, to: now}
refresh: 1m
templating:
  list:
    - {name: datasource, label: Data source, type: datasource, query: prometheus}
panels:
  - id: 1
    title: Policy state (replicas)
    type: stat
    gridPos: {x: 0, "y": 0, w: 12, h: 4}
    datasource: {type: prometheus, uid: $datasource}
    fieldConfig: {defaults: {unit: none}}
    targets:
      - refId: A
        expr: sum by (state) (fieldkeeper_policy_state)
        legendFormat: "{{state}}"
  - id: 2
    title: Certificates expire in
    type: stat
    gridPos: {x: 12, "y": 0, w: 12, h: 4}
    datasource: {type: prometheus, uid: $datasource}
    fieldConfig: {defaults: {unit: s}}
    targets:
      - refId: A
        expr: min by (certificate) (fieldkeeper_certificate_expiry_timestamp_seconds) - time()
        legendFormat: "{{certificate}}"
  - id: 3
    title: Reviews
    type: timeseries
    gridPos: {x: 0, "y": 4, w: 12, h: 8}
    datasource: {type: prometheus, uid: $datasource}
    fieldConfig: {defaults: {unit: reqps}}
    targets:
      - refId: A
        expr: sum by (result) (rate(fieldkeeper_reviews_total[$__rate_interval]))
        legendFormat: "{{result}}"
  - id: 4
    title: Review time
    type: timeseries
    gridPos: {x: 12, "y": 4, w: 12, h: 8}
    datasource: {type: prometheus, uid: $datasource}
    fieldConfig: {defaults: {unit: s}}
    targets:
      - refId: A
        expr: histogram_quantile(0.5, sum by (le) (rate(fieldkeeper_review_duration_seconds_bucket[$__rate_interval])))
        legendFormat: "p50"
      - refId: B
        expr: histogram_quantile(0.99, sum by (le) (rate(fieldkeeper_review_duration_seconds_bucket[$__rate_interval])))
        legendFormat: "p99"
  - id: 5
    title: Fields kept, dry runs included
    type: timeseries
    gridPos: {x: 0, "y": 12, w: 12, h: 8}
    datasource: {type: prometheus, uid: $datasource}
    fieldConfig: {defaults: {unit: ops}}
    targets:
      - refId: A
        expr: sum by (rule, writer, mode) (rate(fieldkeeper_fields_kept_total[$__rate_interval]))
        legendFormat: "{{rule}} against {{writer}} ({{mode}})"
  - id: 6
    title: Fields let through
    type: timeseries
    gridPos: {x: 12, "y": 12, w: 12, h: 8}
    datasource: {type: prometheus, uid: $datasource}
    fieldConfig: {defaults: {unit: ops}}
    targets:
      - refId: A
        expr: sum by (rule, cause) (rate(fieldkeeper_fields_passed_total[$__rate_interval]))
        legendFormat: "{{rule}}: {{cause}}"
  - id: 7
    title: Holds made and ended
    type: timeseries
    gridPos: {x: 0, "y": 20, w: 12, h: 8}
    datasource: {type: prometheus, uid: $datasource}
    fieldConfig: {defaults: {unit: ops}}
    targets:
      - refId: A
        expr: sum(rate(fieldkeeper_holds_made_total[$__rate_interval]))
        legendFormat: "made"
      - refId: B
        expr: sum by (cause) (rate(fieldkeeper_holds_ended_total[$__rate_interval]))
        legendFormat: "ended: {{cause}}"
  - id: 8
    title: Errors
    type: timeseries
    gridPos: {x: 12, "y": 20, w: 12, h: 8}
    datasource: {type: prometheus, uid: $datasource}
    fieldConfig: {defaults: {unit: ops}}
    targets:
      - refId: A
        expr: sum by (kind) (rate(fieldkeeper_errors_total[$__rate_interval]))
        legendFormat: "{{kind}}"
  - id: 9
    title: Holds by namespace and rule
    type: timeseries
    gridPos: {x: 0, "y": 28, w: 24, h: 8}
    datasource: {type: prometheus, uid: $datasource}
    fieldConfig: {defaults: {unit: none}}
    targets:
      - refId: A
        # Each replica counts the whole cluster. A scrape that does not honour labels renames `namespace`.
        expr: >-
          topk(20, max by (namespace, rule)
          (label_replace(fieldkeeper_holds, "namespace", "$1", "exported_namespace", "(.+)")))
        legendFormat: "{{namespace}}: {{rule}}"
