# A cluster to try on one computer: http://127.0.0.1:8080/api/v1/targets
# Nothing in it has a login, so ports are published only on loopback.
# To add Nacos, and a Spring Cloud Alibaba service that reads its rules there:
#   MUSTER_NACOS=http://nacos:8848/nacos docker compose --profile nacos up --build
name: muster

x-node: &node
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    zookeeper: {condition: service_healthy}
    elasticsearch: {condition: service_healthy}
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/readyz"]
    interval: 5s
    start_period: 30s

x-node-settings: &node-settings
  MUSTER_ZOOKEEPER: zookeeper:2181
  MUSTER_ELASTICSEARCH: http://elasticsearch:9200
  MUSTER_ALLOW_TARGETS: 172.29.87.0/24
  MUSTER_NO_LOGIN: "true"
  MUSTER_NACOS: # the flag --nacos, if the shell sets it

x-fetcher: &fetcher
  <<: *node
  environment:
    <<: *node-settings
    MUSTER_ROLES: fetcher

x-service: &service
  build: examples/java-service
  restart: unless-stopped
  depends_on:
    console: {condition: service_healthy}
  healthcheck:
    test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/8719 && printf 'GET /version HTTP/1.0\\r\\n\\r\\n' >&3 && grep -q ' 200 ' <&3"]
    interval: 10s
    start_period: 30s

x-shop: &shop
  <<: *service
  environment:
    JAVA_TOOL_OPTIONS: -Dproject.name=shop -Dcsp.sentinel.dashboard.server=console:8080

services:
  zookeeper:
    image: zookeeper:3.9
    restart: unless-stopped
    environment:
      ZOO_AUTOPURGE_PURGEINTERVAL: "1"
    volumes: [zookeeper:/data, zookeeper-log:/datalog]
    healthcheck:
      test: [CMD, zkServer.sh, status]
      interval: 10s
      timeout: 10s
      start_period: 30s

  elasticsearch:
    image: elasticsearch:8.19.7
    restart: unless-stopped
    environment:
      discovery.type: single-node
      xpack.security.enabled: "false"
      ES_JAVA_OPTS: -Xms1g -Xmx1g
    volumes: [elasticsearch:/usr/share/elasticsearch/data]
    healthcheck:
      test: [CMD, curl, -fs, "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow&timeout=5s"]
      interval: 10s
      timeout: 10s
      start_period: 2m

  console:
    <<: *node
    environment:
      <<: *node-settings
      MUSTER_ROLES: console,registry
    ports: ["127.0.0.1:8080:8080"]

  fetcher-1: *fetcher
  fetcher-2: *fetcher

  shop-1: *shop
  shop-2: *shop
  warehouse:
    <<: *service
    environment:
      JAVA_TOOL_OPTIONS: -Dproject.name=warehouse -Dcsp.sentinel.dashboard.server=console:8080

  nacos:
    profiles: [nacos]
    image: nacos/nacos-server:v2.5.1
    restart: unless-stopped
    environment:
      MODE: standalone
    volumes: [nacos:/home/nacos/data]
    ports: ["127.0.0.1:8848:8848"]
    healthcheck:
      test: [CMD, curl, -fs, "http://127.0.0.1:8848/nacos/v1/console/health/readiness"]
      interval: 10s
      timeout: 10s
      start_period: 2m

  storefront:
    <<: *service
    profiles: [nacos]
    build: examples/spring-cloud-alibaba
    depends_on:
      console: {condition: service_healthy}
      nacos: {condition: service_healthy}
    environment:
      SPRING_APPLICATION_NAME: storefront
      SPRING_CLOUD_SENTINEL_TRANSPORT_DASHBOARD: console:8080
      NACOS_ADDRESS: nacos:8848
    ports: ["127.0.0.1:8081:8081"]

networks:
  default:
    ipam:
      config: [{subnet: 172.29.87.0/24}]

volumes:
  zookeeper:
  zookeeper-log:
  elasticsearch:
  nacos:
