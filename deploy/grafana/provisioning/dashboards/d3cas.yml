apiVersion: 1
providers:
  - name: d3cas
    type: file
    options:
      path: /etc/grafana/dashboards
