# For `promtool test rules`: a healthy cluster raises no alert, and a sick one raises each.
rule_files: [../deploy/alerts.yaml]
tests:
- interval: 1m
  input_series:
  - {series: portcullis_ready, values: 1+0x30}
  - {series: portcullis_storage_up, values: 1+0x30}
  - {series: 'portcullis_identity_provider_up{provider="staff"}', values: 1+0x30}
  - {series: 'portcullis_token_reviews_total{result="accepted"}', values: 0+1000x30}
  - {series: 'portcullis_token_reviews_total{result="error"}', values: 0+1x30}
  - {series: 'portcullis_decisions_total{event="login", reason="wrong_password"}', values: 0+5x30}
  - {series: 'portcullis_decisions_total{event="token_revoked", reason="refresh_token_reused"}', values: 1+0x30}
  - {series: portcullis_certificate_expiry_timestamp_seconds, values: 9000000+0x30}
  - {series: portcullis_audit_failures_total, values: 0+0x30}
  promql_expr_test:
  - {expr: ALERTS, eval_time: 30m, exp_samples: []}
- interval: 1m
  input_series:
  - {series: portcullis_ready, values: 0+0x30}
  - {series: portcullis_storage_up, values: 0+0x30}
  - {series: 'portcullis_identity_provider_up{provider="staff"}', values: 0+0x30}
  - {series: 'portcullis_token_reviews_total{result="error"}', values: 0+100x30}
  - {series: 'portcullis_decisions_total{event="login", reason="throttled"}', values: 0+100x30}
  - {series: 'portcullis_decisions_total{event="token_revoked", reason="refresh_token_reused"}', values: _x25 1+0x5}
  - {series: portcullis_certificate_expiry_timestamp_seconds, values: 90000+0x30}
  - {series: portcullis_audit_failures_total, values: 0+1x30}
  promql_expr_test:
  - expr: count(ALERTS{alertstate="firing"})
    eval_time: 30m
    exp_samples: [{labels: "{}", value: 9}]
