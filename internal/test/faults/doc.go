// Package faults tests clusters of real muster processes, on real ZooKeeper,
// Redis and Elasticsearch, through the faults that docs/failures.md lists.
package faults
