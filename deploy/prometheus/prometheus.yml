global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

# Docker's DNS answers a service's name with every replica's address, so --scale needs no change here.
scrape_configs:
  - job_name: d3cas-worker
    authorization: &token {credentials_file: /tmp/read-token}
    dns_sd_configs: [{names: [worker], type: A, port: 8000, refresh_interval: 10s}]
  - job_name: d3cas-master
    authorization: *token
    dns_sd_configs: [{names: [master], type: A, port: 8000, refresh_interval: 10s}]
  - job_name: d3cas-api
    authorization: *token
    dns_sd_configs: [{names: [api], type: A, port: 8000, refresh_interval: 10s}]
