# Prometheus rules for the replicas. For the Prometheus operator, this file is the spec of a PrometheusRule.
groups:
- name: portcullis
  rules:
  - alert: PortcullisDown
    expr: absent(portcullis_ready == 1)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No replica is ready, so nobody can log in. Run portcullis doctor.
  - alert: PortcullisReplicaNotReady
    expr: portcullis_ready == 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.instance }} is not ready. Its /statusz says what it waits for."
  - alert: PortcullisStorageFailing
    expr: portcullis_storage_up == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: "{{ $labels.instance }} cannot store or revoke tokens. Run portcullis doctor."
  - alert: PortcullisIdentityProviderDown
    expr: min by (provider) (portcullis_identity_provider_up) == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "Identity provider {{ $labels.provider }} is failing. oc get co authentication says how."
  - alert: PortcullisTokenReviewsFailing
    expr: sum(rate(portcullis_token_reviews_total{result="error"}[5m])) / sum(rate(portcullis_token_reviews_total[5m])) > 0.05
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: Over 5% of tokens cannot be judged. Run portcullis doctor.
  - alert: PortcullisPasswordGuessing
    expr: sum(rate(portcullis_decisions_total{event="login", reason=~"wrong_password|throttled"}[5m])) > 0.5
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Over 30 passwords a minute are refused. The audit log has their sources.
  - alert: PortcullisRefreshTokenReused
    # A series is born with its first count, which increase() does not see.
    expr: >-
      sum(increase(portcullis_decisions_total{reason="refresh_token_reused"}[15m]) > 0
      or portcullis_decisions_total{reason="refresh_token_reused"} unless portcullis_decisions_total offset 15m)
    labels: {severity: warning}
    annotations:
      summary: A refresh token was used twice, and may have been stolen. The audit log names its user.
  - alert: PortcullisCertificateExpiring
    expr: min(portcullis_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The issuer's certificate ends within 14 days.
  - alert: PortcullisAuditLogFailing
    expr: increase(portcullis_audit_failures_total[10m]) > 0
    labels: {severity: critical}
    annotations:
      summary: "{{ $labels.instance }} is losing lines of its audit log."
