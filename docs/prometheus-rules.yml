# Alert rules for wakeline. They expect every role's metrics port under the scrape job `wakeline`.
groups:
  - name: wakeline
    rules:
      - alert: WakelineRoleDown
        expr: up{job="wakeline"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} doesn't answer. Run `wakeline doctor`."

      - alert: WakelineLag
        expr: min by (stage) (min_over_time(wakeline_lag[10m])) > 0 and max by (stage) (deriv(wakeline_lag[10m])) >= 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stage }} is {{ $value }} records behind and not catching up."

      - alert: WakelineSlow
        expr: histogram_quantile(0.9, sum by (le) (rate(wakeline_delay_seconds_bucket[10m]))) > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Events take over a minute to reach the graph.

      - alert: WakelineInputExpired
        # A loss found at start is counted before the first scrape, so `increase` alone would miss it.
        expr: increase(wakeline_expired_records_total[1h]) > 0
          or (wakeline_expired_records_total > 0 and time() - wakeline_expired_records_created < 3600)
        labels: {severity: critical}
        annotations:
          summary: Kafka deleted records before they were read. The log names them, under LOST.

      - alert: WakelineDeadLetters
        expr: max(wakeline_dead_letters_waiting) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} dead letters are waiting. See `wakeline dlq list`."

      - alert: WakelineProducerSilent
        # Suits daily jobs. Looking back a week carries the figure over restarts.
        expr: time() - max by (namespace) (max_over_time(wakeline_last_sent_timestamp_seconds[7d])) > 26 * 3600
        labels: {severity: warning}
        annotations:
          summary: "No event has come from {{ $labels.namespace }} for over a day."

      - alert: WakelineSpoolBacklog
        expr: wakeline_spool_oldest_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: "The spool on {{ $labels.instance }} isn't emptying. See `wakeline relay --status`."

      - alert: WakelineWatcherStalled
        expr: wakeline_delta_staleness_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: A watched Delta table has not been read for ten minutes. The watcher's log names it.

      - alert: WakelineRouteFailing
        expr: sum by (route) (increase(wakeline_deliveries_total{outcome="failed"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The route {{ $labels.route }} isn't taking alerts. Try `wakeline alerts test`."
