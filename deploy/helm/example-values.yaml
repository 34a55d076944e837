image: registry.example.com/muster:0.1.0
allowTargets: [10.244.0.0/16]
zookeeper: [zk-0.zk:2181, zk-1.zk:2181, zk-2.zk:2181]
elasticsearch: [https://search:9200]
secrets:
  existingName: muster
  existingKeys: [admin-password, elasticsearch-password]
flags:
  elasticsearch-user: muster
  keep-blocks: 3d
  max-machines: 1000000
protectedPods:
  - {namespace: shop, podLabels: {sentinel: enabled}, otherPorts: [8080, metrics]}
