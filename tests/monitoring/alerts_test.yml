# For `promtool test rules`. Host a has the trouble; host b has the same devices and tenants, and
# must stay quiet.
rule_files:
  - ../../systemd/monitoring/alerts.yml
evaluation_interval: 1m

tests:
  - name: the daemon
    interval: 1m
    input_series:
      - {series: 'up{job="xpud", instance="a"}', values: 0x20}
      - {series: 'up{job="xpud", instance="b"}', values: 1x18 0 0}
      - {series: 'up{job="node", instance="b"}', values: 0x20}
      - {series: 'xpud_start_time_seconds{instance="a"}', values: 1 2 3 4x17}
      - {series: 'xpud_start_time_seconds{instance="b"}', values: 1 2x19}
      - {series: 'xpud_devices{instance="a"}', values: 0x20}
      - {series: 'xpud_devices{instance="b"}', values: 0 2x19}
    alert_rule_test:
      - eval_time: 20m
        alertname: XpudDown
        exp_alerts:
          - exp_labels: {severity: critical, job: xpud, instance: a}
            exp_annotations: {summary: xpud on a does not answer}
      - eval_time: 20m
        alertname: XpudKeepsRestarting
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: xpud on a started 3 times in 30 minutes}
      - eval_time: 20m
        alertname: XpudHasNoDevice
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: xpud on a found no device; run xpuctl doctor}

  - name: devices
    interval: 1m
    input_series:
      - {series: 'xpud_device_ready{instance="a", device="0"}', values: 1x5 0x14}
      - {series: 'xpud_device_ready{instance="b", device="0"}', values: 1x19 0}
      - {series: 'xpud_device_info{instance="a", device="0", name="Arc"}', values: 1x20}
      - {series: 'xpud_device_info{instance="b", device="0", name="H100"}', values: 1x20}
      - {series: 'hw_temperature_celsius{job="xpud", instance="a", device="0"}', values: 95x20}
      - {series: 'hw_temperature_celsius{job="xpud", instance="b", device="0"}', values: 80x20}
      - {series: 'hw_temperature_celsius{job="xpum", instance="b", device="0"}', values: 95x20}
      - series: 'hw_errors_total{job="xpud", instance="a", device="0", error_type="uncorrectable"}'
        values: 0x10 1x9
      - series: 'hw_errors_total{job="xpud", instance="b", device="0", error_type="uncorrectable"}'
        values: 7x20
      - series: 'hw_errors_total{job="xpud", instance="b", device="0", error_type="correctable"}'
        values: 0+1x20
    alert_rule_test:
      - eval_time: 20m
        alertname: XpudDeviceCannotRunWork
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, device: "0", name: Arc}
            exp_annotations: {summary: Device 0 (Arc) on a cannot run work; run xpuctl status}
      - eval_time: 20m
        alertname: XpudDeviceIsHot
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, device: "0"}
            exp_annotations: {summary: Device 0 on a is at 95 °C}
      - eval_time: 20m
        alertname: XpudUncorrectableErrors
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, device: "0"}
            exp_annotations: {summary: Device 0 on a had uncorrectable errors}

  - name: tenants, of which the one on b is idle and has no limit
    interval: 1m
    input_series:
      - series: 'xpud_worker_restarts_total{instance="a", device="0", tenant="t"}'
        values: 0+1x20
      - series: 'xpud_worker_restarts_total{instance="b", device="0", tenant="t"}'
        values: 50x10 0 1x8
      - series: 'xpud_jobs_total{instance="a", device="0", tenant="t", status="ok"}'
        values: 0+30x20
      - series: 'xpud_jobs_total{instance="a", device="0", tenant="t", status="job_timeout"}'
        values: 0+10x20
      - series: 'xpud_jobs_total{instance="b", device="0", tenant="t", status="ok"}'
        values: 5x20
      - series: 'xpud_jobs_total{instance="b", device="0", tenant="t", status="job_timeout"}'
        values: 5x20
      - series: 'xpud_memory_used_bytes{instance="a", device="0", tenant="t", kind="host"}'
        values: 45x20
      - series: 'xpud_memory_used_bytes{instance="a", device="0", tenant="t", kind="device"}'
        values: 50x20
      - series: 'xpud_memory_limit_bytes{instance="a", device="0", tenant="t"}'
        values: 100x20
      - series: 'xpud_memory_used_bytes{instance="b", device="0", tenant="t", kind="device"}'
        values: 500x20
    alert_rule_test:
      - eval_time: 20m
        alertname: XpudWorkersKeepDying
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, device: "0", tenant: t}
            exp_annotations: {summary: Tenant t keeps losing workers on device 0 of a}
      - eval_time: 20m
        alertname: XpudJobsFail
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, device: "0", tenant: t}
            exp_annotations: {summary: 25% of the jobs of tenant t fail on device 0 of a}
      - eval_time: 20m
        alertname: XpudTenantNearMemoryLimit
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, device: "0", tenant: t}
            exp_annotations: {summary: Tenant t holds 95% of its memory on device 0 of a}

  - name: the state folder and the configuration
    interval: 1m
    input_series:
      - {series: 'xpud_state_writable{instance="a"}', values: 1 0x19}
      - {series: 'xpud_state_writable{instance="b"}', values: 1x18 0 0}
      - {series: 'xpud_config_last_reload_successful{instance="a"}', values: 1 0x19}
      - {series: 'xpud_config_last_reload_successful{instance="b"}', values: 1x18 0 0}
    alert_rule_test:
      - eval_time: 20m
        alertname: XpudStateCannotBeWritten
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: xpud on a cannot write its state; run xpuctl status}
      - eval_time: 20m
        alertname: XpudReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: xpud on a kept its old configuration; run xpuctl status}

  - name: refusals and the history
    interval: 1m
    input_series:
      - {series: 'xpud_requests_refused_total{instance="a", reason="limit"}', values: 0+1x20}
      - {series: 'xpud_requests_refused_total{instance="b", reason="limit"}', values: 0x17 9x2}
      - {series: 'xpud_requests_refused_total{instance="b", reason="not_found"}', values: 0+1x20}
      - {series: 'xpud_connections_refused_total{instance="a", reason="denied"}', values: 0+1x20}
      - {series: 'xpud_connections_refused_total{instance="b", reason="denied"}', values: 3x20}
      - {series: 'xpud_history_writable{instance="a"}', values: 1 0x19}
      - {series: 'xpud_history_writable{instance="b"}', values: 1x18 0 0}
      - {series: 'xpud_history_rows_dropped_total{instance="a"}', values: 0+100x20}
      - {series: 'xpud_history_rows_dropped_total{instance="b"}', values: 0x17 100x2}
    alert_rule_test:
      - eval_time: 20m
        alertname: XpudRefusesRequests
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, reason: limit}
            exp_annotations: {summary: "xpud on a keeps refusing requests: limit"}
      - eval_time: 20m
        alertname: XpudRefusesConnections
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, reason: denied}
            exp_annotations: {summary: "xpud on a keeps refusing clients: denied"}
      - eval_time: 20m
        alertname: XpudHistoryCannotBeWritten
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: xpud on a cannot write its history; run xpuctl status}
      - eval_time: 20m
        alertname: XpudHistoryDropsRows
        exp_alerts:
          - exp_labels: {severity: info, instance: a}
            exp_annotations: {summary: xpud on a leaves single jobs out of its history}

  - name: what runs now
    interval: 1m
    input_series:
      - {series: 'xpud_longest_running_job_seconds{instance="a", device="0", tenant="t"}', values: 0+60x20}
      - {series: 'xpud_longest_running_job_seconds{instance="b", device="0", tenant="t"}', values: 0+60x15 30x4}
      - {series: 'xpud_share_wanted_seconds_total{instance="a", device="0", tenant="t"}', values: 0+45x20}
      - {series: 'xpud_share_wanted_seconds_total{instance="b", device="0", tenant="t"}', values: 0+45x20}
      - {series: 'xpud_share_got_seconds_total{instance="a", device="0", tenant="t"}', values: 0+15x20}
      - {series: 'xpud_share_got_seconds_total{instance="b", device="0", tenant="t"}', values: 0+42x20}
      - {series: 'xpud_other_utilization_ratio{instance="a", device="0"}', values: 0.9x20}
      - {series: 'xpud_other_utilization_ratio{instance="b", device="0"}', values: 0.05x17 0.9x2}
    alert_rule_test:
      - eval_time: 20m
        alertname: XpudJobRunsLong
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, device: "0", tenant: t}
            exp_annotations:
              summary: A job of tenant t has run for 20m 0s on device 0 of a; run xpuctl jobs --running
      - eval_time: 20m
        alertname: XpudTenantMissesItsShare
        exp_alerts:
          - exp_labels: {severity: info, instance: a, device: "0", tenant: t}
            exp_annotations: {summary: Tenant t is short of its share by 50% of device 0 of a}
      - eval_time: 20m
        alertname: XpudIsBypassed
        exp_alerts:
          - exp_labels: {severity: info, instance: a, device: "0"}
            exp_annotations: {summary: Processes use device 0 of a without xpud; run xpuctl status}
