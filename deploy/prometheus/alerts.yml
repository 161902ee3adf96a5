# Add this file to Prometheus's rule_files. docs/troubleshooting.md says what to do about each alert.
# No series names a cluster or site: the dashboard lists the worst first.
groups:
  - name: semiblind-workers
    rules:
      - alert: SemiblindNoWorker
        expr: count by (app) (last_over_time(semiblind_healthy[1d])) unless count by (app) (semiblind_healthy)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.app }} had workers in the last day, and now has none."
      - alert: SemiblindWorkerUnhealthy
        expr: semiblind_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A worker of {{ $labels.app }} is not answering. Its /readyz says why."
      - alert: SemiblindWorkerRestarting
        expr: >
          last_over_time(semiblind_healthy[15m])
          and on (job, instance) changes(process_start_time_seconds[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "A worker of {{ $labels.app }} keeps restarting. Its last log line says why."
      - alert: SemiblindInputLag
        expr: semiblind_input_lag_seconds > 10
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Input of {{ $labels.app }} waits over 10 s for its answer."
      - alert: SemiblindDeadLetters
        expr: >
          sum by (app) (rate(semiblind_dead_letters_total[5m]))
          > 0.01 * sum by (app) (rate(semiblind_inputs_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app }} refuses over 1% of its input."
      - alert: SemiblindFitsFailing
        expr: sum by (app) (increase(semiblind_fits_total{result="failed"}[30m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: "Fits of {{ $labels.app }} fail, so old models stay in force."

  - name: semiblind-scopes
    rules:
      - alert: SemiblindScopeInaccurate
        expr: semiblind_worst_scope_accuracy_ratio < 0.7
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A scope of {{ $labels.app }} is right in under 70% of its audits."
      - alert: SemiblindRivalAhead
        expr: semiblind_worst_scope_lead_ratio < -0.05
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "In a scope of {{ $labels.app }} a simple rule is more than 5 points ahead."
      - alert: SemiblindScopeThrashing
        expr: semiblind_worst_scope_reopenings >= 3
        labels: {severity: warning}
        annotations:
          summary: "A scope of {{ $labels.app }} has gone back to training 3 times in an hour."
      - alert: SemiblindAuditsIgnored
        expr: semiblind_worst_scope_ignored_audits_ratio > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A scope of {{ $labels.app }} gets under half of the audits that it asks for."
      - alert: SemiblindAccuracyUnknown
        expr: semiblind_scopes_withheld > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A scope of {{ $labels.app }} has answered for an hour with no known accuracy."
      - alert: SemiblindLearnerFailing
        expr: sum by (app) (increase(semiblind_learner_failures_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A learner of {{ $labels.app }} has failed on its input. The worker's log has the trace."
      - alert: SemiblindStateUnusable
        expr: semiblind_scopes{phase="quarantined"} > 0
        labels: {severity: critical}
        annotations:
          summary: "A scope of {{ $labels.app }} is quarantined, so its input is refused."
