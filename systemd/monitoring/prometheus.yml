# Use this as it is, or merge it into your own. The rules rely on the job's name.
global:
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: xpud
    scrape_interval: 15s
    static_configs:
      # One for each host. A daemon answers other hosts only with --metrics HOST:PORT.
      - targets: ["127.0.0.1:9477"]
