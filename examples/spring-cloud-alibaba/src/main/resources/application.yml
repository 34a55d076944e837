server:
  port: 8081

spring:
  application:
    name: shop
  cloud:
    sentinel:
      # Without this, Sentinel starts only at the first request.
      eager: true
      transport:
        dashboard: 127.0.0.1:8080
      log:
        # Each process on a host needs a metric log of its own.
        switch-pid: true

management:
  health:
    sentinel:
      # Otherwise each health check waits for the dashboard.
      enabled: false

---
# The rules are in Nacos, unless the profile no-nacos is active.
nacos:
  address: 127.0.0.1:8848

spring:
  config:
    activate:
      on-profile: "!no-nacos"
  cloud:
    sentinel:
      datasource:
        flow:
          nacos:
            server-addr: ${nacos.address}
            group-id: SENTINEL_GROUP
            data-id: ${spring.application.name}-flow-rules
            rule-type: flow
        degrade:
          nacos:
            server-addr: ${nacos.address}
            group-id: SENTINEL_GROUP
            data-id: ${spring.application.name}-degrade-rules
            rule-type: degrade
