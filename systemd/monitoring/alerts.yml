# Each expression ends in its threshold. Those of the hardware name the job, because Intel's XPU
# Manager exports metrics of the same names.
groups:
  - name: xpud
    rules:
      - alert: XpudDown
        expr: up{job="xpud"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "xpud on {{ $labels.instance }} does not answer"

      - alert: XpudKeepsRestarting
        expr: changes(xpud_start_time_seconds[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "xpud on {{ $labels.instance }} started {{ $value }} times in 30 minutes"

      - alert: XpudHasNoDevice
        expr: xpud_devices == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "xpud on {{ $labels.instance }} found no device; run xpuctl doctor"

      - alert: XpudDeviceCannotRunWork
        expr: >-
          xpud_device_ready * on (job, instance, device) group_left (name) xpud_device_info == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            Device {{ $labels.device }} ({{ $labels.name }}) on {{ $labels.instance }} cannot run
            work; run xpuctl status

      - alert: XpudWorkersKeepDying
        expr: increase(xpud_worker_restarts_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: >-
            Tenant {{ $labels.tenant }} keeps losing workers on device {{ $labels.device }} of
            {{ $labels.instance }}

      - alert: XpudJobsFail
        expr: >-
          sum by (instance, device, tenant) (rate(xpud_jobs_total{status!="ok"}[5m]))
          / (sum by (instance, device, tenant) (rate(xpud_jobs_total[5m])) > 0) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the jobs of tenant {{ $labels.tenant }} fail on
            device {{ $labels.device }} of {{ $labels.instance }}

      - alert: XpudJobRunsLong
        expr: xpud_longest_running_job_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: >-
            A job of tenant {{ $labels.tenant }} has run for {{ $value | humanizeDuration }} on
            device {{ $labels.device }} of {{ $labels.instance }}; run xpuctl jobs --running

      - alert: XpudTenantMissesItsShare
        expr: >-
          rate(xpud_share_wanted_seconds_total[5m]) - rate(xpud_share_got_seconds_total[5m]) > 0.2
        for: 15m
        labels: {severity: info}
        annotations:
          summary: >-
            Tenant {{ $labels.tenant }} is short of its share by {{ $value | humanizePercentage }}
            of device {{ $labels.device }} of {{ $labels.instance }}

      - alert: XpudIsBypassed
        expr: xpud_other_utilization_ratio > 0.2
        for: 15m
        labels: {severity: info}
        annotations:
          summary: >-
            Processes use device {{ $labels.device }} of {{ $labels.instance }} without xpud; run
            xpuctl status

      - alert: XpudTenantNearMemoryLimit
        expr: >-
          sum by (instance, device, tenant) (xpud_memory_used_bytes)
          / on (instance, device, tenant) (xpud_memory_limit_bytes > 0) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            Tenant {{ $labels.tenant }} holds {{ $value | humanizePercentage }} of its memory on
            device {{ $labels.device }} of {{ $labels.instance }}

      - alert: XpudRefusesRequests
        expr: rate(xpud_requests_refused_total{reason=~"limit|out_of_memory|system"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "xpud on {{ $labels.instance }} keeps refusing requests: {{ $labels.reason }}"

      - alert: XpudRefusesConnections
        expr: rate(xpud_connections_refused_total{reason=~"limit|denied"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "xpud on {{ $labels.instance }} keeps refusing clients: {{ $labels.reason }}"

      - alert: XpudHistoryCannotBeWritten
        expr: xpud_history_writable == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "xpud on {{ $labels.instance }} cannot write its history; run xpuctl status"

      - alert: XpudStateCannotBeWritten
        expr: xpud_state_writable == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "xpud on {{ $labels.instance }} cannot write its state; run xpuctl status"

      - alert: XpudReloadFailed
        expr: xpud_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "xpud on {{ $labels.instance }} kept its old configuration; run xpuctl status"

      - alert: XpudHistoryDropsRows
        expr: rate(xpud_history_rows_dropped_total[5m]) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "xpud on {{ $labels.instance }} leaves single jobs out of its history"

      - alert: XpudDeviceIsHot
        expr: max by (instance, device) (hw_temperature_celsius{job="xpud"}) > 90
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Device {{ $labels.device }} on {{ $labels.instance }} is at {{ $value }} °C"

      - alert: XpudUncorrectableErrors
        expr: >-
          sum by (instance, device)
          (increase(hw_errors_total{job="xpud", error_type="uncorrectable"}[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Device {{ $labels.device }} on {{ $labels.instance }} had uncorrectable errors"
