apiVersion: 1
datasources:
  - name: Prometheus
    uid: d3cas-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      timeInterval: 10s  # the scrape interval, from which $__rate_interval follows

  - name: d3cas API
    uid: d3cas-api
    type: yesoreyeram-infinity-datasource
    access: proxy
    url: http://api:8000
    jsonData:
      auth_method: bearerToken
      allowedHosts: ["http://api:8000"]  # the token goes nowhere else
    secureJsonData:
      bearerToken: $D3CAS_READ_TOKEN
